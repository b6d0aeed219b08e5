// The ITT collector. Names are read from the handles, since a client makes its first
// domains and strings itself, before it loads us.

#include "shim.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter" // the signatures are Intel's

typedef struct rb_itt_id task_id;
typedef unsigned long long ticks;

static const char tasks; // its address stands for a thread's one stack of tasks
static bool paused, detached;

static struct rb_text text_of(const struct rb_itt_string *handle) { return rb_text_of(handle ? handle->text : NULL, RB_MAX_NAME); }

static struct rb_event event_of(const struct rb_itt_domain *domain, struct rb_text name, uint64_t time) {
	return (struct rb_event){
		.flags = RB_FROM_ITT,
		.paused = __atomic_load_n(&paused, __ATOMIC_RELAXED) || __atomic_load_n(&detached, __ATOMIC_RELAXED),
		.time = time,
		.name = name,
		.text = rb_text_of(domain ? domain->name : NULL, RB_MAX_DOMAIN),
	};
}

static uint64_t mix(uint64_t x) {
	x *= 0x9E3779B97F4A7C15;
	return x ^ x >> 29;
}

// Returns a hash of an id, which is 0 only for the null id.
static uint64_t key_of(task_id id) { return id.d1 || id.d2 || id.d3 ? mix(mix(mix(mix(id.d1) + id.d2) + id.d3)) | 1 : 0; }

// Clocks.

enum { MAX_CLOCKS = 256 };

static struct clock {
	struct rb_itt_clock_info info;
	void (*ask)(struct rb_itt_clock_info *, void *);
	void *argument, *reserved[3];
	uint64_t time_of_base;
	bool ready;
} clocks[MAX_CLOCKS];
static uint64_t clock_count;

static void read_clock(struct clock *c) {
	c->ask(&c->info, c->argument);
	c->time_of_base = rb_now();
}

static void *clock_domain_create(void (*ask)(struct rb_itt_clock_info *, void *), void *argument) {
	static struct clock unknown; // its events are stamped as they come
	uint64_t i = RB_COUNT(clock_count);
	if (!ask || i >= MAX_CLOCKS)
		return &unknown;
	clocks[i].ask = ask;
	clocks[i].argument = argument;
	read_clock(&clocks[i]);
	__atomic_store_n(&clocks[i].ready, true, __ATOMIC_RELEASE);
	return &clocks[i];
}

static void clock_domain_reset(void) {
	for (int i = 0; i < MAX_CLOCKS; i++)
		if (__atomic_load_n(&clocks[i].ready, __ATOMIC_ACQUIRE))
			read_clock(&clocks[i]);
}

static ticks get_timestamp(void) { return rb_now(); }

// Returns a time on our clock, or 0 for now. With no clock, time came from get_timestamp.
static uint64_t time_of(const struct clock *c, ticks time) {
	if (time == RB_ITT_NO_TIME || (c && c->info.frequency == 0))
		return 0;
	__int128 ours = c ? c->time_of_base + (__int128)(int64_t)(time - c->info.base) * 1000000000 / c->info.frequency : time;
	return ours > 0 && ours < rb_now() ? (uint64_t)ours : 0;
}

// Tasks and markers.

static void task_begin_ex(const void *domain, void *clock, ticks time, task_id id, task_id parent, void *name) {
	struct rb_event e = event_of(domain, text_of(name), time_of(clock, time));
	rb_push(&tasks, key_of(id), &e);
}

static void task_begin(const void *domain, task_id id, task_id parent, void *name) { task_begin_ex(domain, NULL, RB_ITT_NO_TIME, id, parent, name); }

// The name is the address, since looking up a symbol would wait for the loader's lock.
static void task_begin_fn_ex(const void *domain, void *clock, ticks time, task_id id, task_id parent, void *function) {
	char name[32];
	snprintf(name, sizeof name, "%p", function);
	task_begin_ex(domain, clock, time, id, parent, &(struct rb_itt_string){name});
}

static void task_begin_fn(const void *domain, task_id id, task_id parent, void *function) { task_begin_fn_ex(domain, NULL, RB_ITT_NO_TIME, id, parent, function); }
static void task_end_ex(const void *domain, void *clock, ticks time) { rb_pop(&tasks, time_of(clock, time)); }
static void task_end(const void *domain) { rb_pop(&tasks, 0); }

static void marker_ex(const void *domain, void *clock, ticks time, task_id id, void *name, int scope) {
	struct rb_event e = event_of(domain, text_of(name), time_of(clock, time));
	rb_mark(&e);
}

static void marker(const void *domain, task_id id, void *name, int scope) { marker_ex(domain, NULL, RB_ITT_NO_TIME, id, name, scope); }

// Overlapped tasks. This table gives the start/end range of each that is open.

enum { MAX_OVERLAPPED = 1 << 16, OVERLAPPED_TRIES = 64 };

static struct overlapped {
	uint64_t key, range;
} overlapped[MAX_OVERLAPPED];
static bool has_overlapped;

// An id need be unique only in its domain, which may have two handles.
static uint64_t overlapped_key(const struct rb_itt_domain *domain, task_id id) {
	uint64_t key = key_of(id);
	for (const char *c = domain ? domain->name : NULL; c && *c; c++)
		key = key * 31 + (unsigned char)*c;
	return mix(key) | 1;
}

// Finds one of key's entries that holds `held`, and puts key in it. It returns NULL if there is none.
static struct overlapped *find_overlapped(uint64_t key, uint64_t held) {
	for (uint64_t i = 0; i < OVERLAPPED_TRIES; i++) {
		struct overlapped *entry = &overlapped[((key >> 32) + i) % MAX_OVERLAPPED];
		uint64_t seen = __atomic_load_n(&entry->key, __ATOMIC_RELAXED);
		if (seen == held && __atomic_compare_exchange_n(&entry->key, &seen, key, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
			return entry;
	}
	return NULL;
}

static void start(const void *domain, task_id id, struct rb_event e) {
	if (!rb_memory.header)
		return;
	__atomic_store_n(&has_overlapped, true, __ATOMIC_RELAXED);
	struct overlapped *entry = find_overlapped(overlapped_key(domain, id), 0);
	if (entry)
		__atomic_store_n(&entry->range, rb_start(&e), __ATOMIC_RELEASE);
	else
		RB_COUNT(rb_memory.header->lost_too_many);
}

static void task_begin_overlapped_ex(const void *domain, void *clock, ticks time, task_id id, task_id parent, void *name) {
	start(domain, id, event_of(domain, text_of(name), time_of(clock, time)));
}

static void task_end_overlapped_ex(const void *domain, void *clock, ticks time, task_id id) {
	uint64_t key = overlapped_key(domain, id);
	struct overlapped *entry = find_overlapped(key, key);
	if (!entry)
		return;
	rb_end(__atomic_exchange_n(&entry->range, 0, __ATOMIC_ACQ_REL), time_of(clock, time));
	__atomic_store_n(&entry->key, 0, __ATOMIC_RELEASE);
}

static void task_begin_overlapped(const void *domain, task_id id, task_id parent, void *name) { task_begin_overlapped_ex(domain, NULL, RB_ITT_NO_TIME, id, parent, name); }
static void task_end_overlapped(const void *domain, task_id id) { task_end_overlapped_ex(domain, NULL, RB_ITT_NO_TIME, id); }

// A region may end on any thread, as an overlapped task may. One with no id can only be pushed.

static const char regions;

static void region_begin(const void *domain, task_id id, task_id parent, void *name) {
	struct rb_event e = event_of(domain, text_of(name), 0);
	uint64_t key = overlapped_key(domain, id);
	if (key_of(id) == 0) {
		rb_push(&regions, 0, &e);
	} else if (!find_overlapped(key, key)) { // to begin one that is open does nothing
		e.flags |= RB_REGION;
		start(domain, id, e);
	}
}

static void region_end(const void *domain, task_id id) {
	if (key_of(id) == 0)
		rb_pop(&regions, 0);
	else
		task_end_overlapped(domain, id);
}

// A forked child must not end its parent's tasks when it uses their ids again.
static void forget_overlapped(void) {
	for (int i = 0; has_overlapped && i < MAX_OVERLAPPED; i++)
		if (overlapped[i].key)
			overlapped[i] = (struct overlapped){0};
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_overlapped); }

// Metadata. The null id stands for the thread's innermost task in that domain, or with no domain
// in any. OpenMP describes its loops under the null id, in a domain that has no tasks.

static const task_id current_task;

static void add_metadata(const struct rb_itt_domain *domain, task_id id, struct rb_event *e) {
	if (rb_describe_pushed(&tasks, key_of(id), domain && key_of(id) == 0 ? domain->name : NULL, e))
		return;
	uint64_t key = overlapped_key(domain, id);
	struct overlapped *entry = find_overlapped(key, key);
	if (entry)
		rb_describe_started(__atomic_load_n(&entry->range, __ATOMIC_ACQUIRE), e);
	else
		rb_untaken[RB_STRAY_METADATA]();
}

// A length of 0 or -1 says that the text ends in NUL.
static void metadata_str_add(const void *domain, task_id id, void *key, const char *text, size_t length) {
	size_t most = length > 0 && length < RB_MAX_TEXT ? length : RB_MAX_TEXT;
	add_metadata(domain, id, &(struct rb_event){.name = text_of(key), .text = rb_text_of(text, most)});
}

static struct rb_value number_at(int type, const void *values, size_t i) {
	switch (type) {
#define NUMBER(itt, c, ours, member) case itt: return (struct rb_value){.type = ours, .member = ((const c *)values)[i]}
		NUMBER(RB_ITT_UINT64, uint64_t, RB_UNSIGNED, as_unsigned);
		NUMBER(RB_ITT_UINT32, uint32_t, RB_UNSIGNED, as_unsigned);
		NUMBER(RB_ITT_UINT16, uint16_t, RB_UNSIGNED, as_unsigned);
		NUMBER(RB_ITT_INT64, int64_t, RB_SIGNED, as_signed);
		NUMBER(RB_ITT_INT32, int32_t, RB_SIGNED, as_signed);
		NUMBER(RB_ITT_INT16, int16_t, RB_SIGNED, as_signed);
		NUMBER(RB_ITT_FLOAT, float, RB_REAL, as_real);
		NUMBER(RB_ITT_DOUBLE, double, RB_REAL, as_real);
	default:
		return (struct rb_value){0};
	}
}

// One number stays a number. Several become text, with commas between them.
static void metadata_add(const void *domain, task_id id, void *key, int type, size_t count, void *values) {
	enum { MAX_NUMBER = 32 };
	if (!values || count == 0 || number_at(type, values, 0).type == RB_NO_NUMBER)
		return;
	if (count == 1) {
		add_metadata(domain, id, &(struct rb_event){.flags = RB_HAS_VALUE, .name = text_of(key), .value = number_at(type, values, 0)});
		return;
	}
	char text[RB_MAX_TEXT];
	size_t size = 0;
	for (size_t i = 0; i < count && size + MAX_NUMBER < sizeof text; i++) {
		struct rb_value v = number_at(type, values, i);
		if (v.type == RB_REAL)
			size += snprintf(text + size, MAX_NUMBER, ",%g", v.as_real);
		else
			size += snprintf(text + size, MAX_NUMBER, v.type == RB_SIGNED ? ",%lld" : ",%llu", (long long)v.as_signed);
	}
	metadata_str_add(domain, id, key, text + 1, size - 1);
}

static void metadata_add_with_scope(const void *domain, int scope, void *key, int type, size_t count, void *values) {
	if (scope == RB_ITT_SCOPE_TASK)
		metadata_add(NULL, current_task, key, type, count, values);
	else
		rb_untaken[RB_STRAY_METADATA]();
}

static void metadata_str_add_with_scope(const void *domain, int scope, void *key, const char *text, size_t length) {
	if (scope == RB_ITT_SCOPE_TASK)
		metadata_str_add(NULL, current_task, key, text, length);
	else
		rb_untaken[RB_STRAY_METADATA]();
}

static void add_formatted(const void *domain, task_id id, const struct rb_itt_string *format, va_list arguments) {
	if (!rb_memory.header || !format || !format->text)
		return;
	char text[RB_MAX_TEXT + 1];
	int saved = errno, size = vsnprintf(text, sizeof text, format->text, arguments);
	errno = saved;
	if (size > 0)
		metadata_str_add(domain, id, NULL, text, size);
}

static void formatted_metadata_add(const void *domain, void *format, ...) {
	va_list arguments;
	va_start(arguments, format);
	add_formatted(NULL, current_task, format, arguments);
	va_end(arguments);
}

static void formatted_metadata_add_overlapped(const void *domain, task_id id, void *format, ...) {
	va_list arguments;
	va_start(arguments, format);
	add_formatted(domain, id, format, arguments);
	va_end(arguments);
}

// Names and control.

static struct rb_itt_domain *domain_create(const char *name) { return &rb_intern(rb_text_of(name, RB_MAX_NAME))->domain; }
static void *string_handle_create(const char *text) { return &rb_intern(rb_text_of(text, RB_MAX_NAME))->string; }
static void thread_set_name(const char *name) { rb_name_thread((uint32_t)syscall(SYS_gettid), rb_text_of(name, RB_MAX_NAME)); }

static void pause_scoped(int scope) {
	if (scope & RB_ITT_COLLECT_HOST)
		__atomic_store_n(&paused, true, __ATOMIC_RELAXED);
}

static void resume_scoped(int scope) {
	if (scope & RB_ITT_COLLECT_HOST)
		__atomic_store_n(&paused, false, __ATOMIC_RELAXED);
}

static void pause_all(void) { pause_scoped(RB_ITT_COLLECT_HOST); }
static void resume_all(void) { resume_scoped(RB_ITT_COLLECT_HOST); }
static void detach(void) { __atomic_store_n(&detached, true, __ATOMIC_RELAXED); }

// The handshake, which every copy of the client in a process makes.

#define EVERY_FUNCTION(F) RB_ITT_FUNCTIONS(F) RB_ITT_MORE_FUNCTIONS(F)

struct collector {
#define MEMBER(result, name, parameters, group) result(*name) parameters;
	EVERY_FUNCTION(MEMBER)
};

#define TAKE(name) .name = name

static const struct collector for_others = {
	TAKE(domain_create), TAKE(string_handle_create), TAKE(thread_set_name),
	TAKE(task_begin), TAKE(task_begin_ex), TAKE(task_begin_fn), TAKE(task_begin_fn_ex), TAKE(task_end), TAKE(task_end_ex),
	TAKE(task_begin_overlapped), TAKE(task_begin_overlapped_ex), TAKE(task_end_overlapped), TAKE(task_end_overlapped_ex),
	TAKE(region_begin), TAKE(region_end), TAKE(marker), TAKE(marker_ex), TAKE(get_timestamp), TAKE(clock_domain_create), TAKE(clock_domain_reset),
	TAKE(metadata_add), TAKE(metadata_add_with_scope), TAKE(metadata_str_add), TAKE(metadata_str_add_with_scope),
	TAKE(formatted_metadata_add), TAKE(formatted_metadata_add_overlapped),
	.pause = pause_all, .resume = resume_all, TAKE(pause_scoped), TAKE(resume_scoped), TAKE(detach),
};

static struct rb_itt_domain *disabled_domain(const char *name) {
	static struct rb_itt_domain disabled = {0, ""};
	return &disabled;
}

// Rangebridge's own client, if it loads the shim, repeats through ITT what it says through NVTX, so its
// domains take no calls. Nor may it pause, as it does after each profiler window.
static const struct collector for_rangebridge = {
	.domain_create = disabled_domain, TAKE(string_handle_create), TAKE(thread_set_name), TAKE(formatted_metadata_add),
	TAKE(task_begin), TAKE(task_end), TAKE(task_begin_overlapped), TAKE(task_end_overlapped),
};

static void *find_function(const struct collector *c, const char *wanted) {
#define MATCH(result, name, parameters, group) \
	if (strcmp(wanted, "__itt_" #name) == 0) \
		return (void *)c->name;
	EVERY_FUNCTION(MATCH)
	return NULL;
}

RB_EXPORT void __itt_api_init(struct rb_itt_global *client, int groups) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, watch_forks);
	rb_greet();
	for (struct rb_itt_function *f = client->functions; f->name; f++) {
		void *ours = find_function(f->init_stub ? &for_others : &for_rangebridge, f->name);
		ours = ours || !f->init_stub ? ours : rb_untaken_itt(f->name);
		*f->pointer = ours ? ours : f->null_stub;
	}
}
