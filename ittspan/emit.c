//go:build cgo && linux && (amd64 || arm64)

// Events for a loaded ITT collector. As with Intel's client, any function may be
// missing, and the collector may clear one, or a domain's flags, at any time.

#include "client.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define READ(name) __atomic_load_n(&rb_itt.name, __ATOMIC_ACQUIRE)

// Both read the pointer once, and call it if it is set. CALL says whether it was, and
// CREATE gives the function's result, or NULL.
#define CALL(name, ...) \
	({ \
		__auto_type function = READ(name); \
		if (function) \
			function(__VA_ARGS__); \
		function != NULL; \
	})
#define CREATE(name, ...) \
	({ \
		__auto_type function = READ(name); \
		function ? function(__VA_ARGS__) : NULL; \
	})

// CALL for the functions that take a domain first, which must be enabled.
#define CALL_IN(domain, name, ...) ((domain) && (domain)->flags && CALL(name, domain, ##__VA_ARGS__))

typedef const struct rb_itt_domain *domain_handle;

static const struct rb_itt_id no_id;
static void *our_clock, *shared_name, *ids_format, *name_format, *ids_key, *name_key;

uint64_t rb_itt_now_ns(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
}

static void describe_clock(struct rb_itt_clock_info *info, void *unused) {
	(void)unused;
	info->frequency = 1000000000 / RB_ITT_TICK_NS;
	info->base = rb_itt_now_ns() / RB_ITT_TICK_NS;
}

enum rb_itt_overlap rb_itt_prepare(void) {
	shared_name = CREATE(string_handle_create, "(other names)");
	// These are the only formats: users' text is always an argument.
	ids_format = CREATE(string_handle_create, "%s");
	name_format = CREATE(string_handle_create, "%s name=%s");
	ids_key = CREATE(string_handle_create, "ids");
	name_key = CREATE(string_handle_create, "name");
	if (READ(task_begin_overlapped_ex) && READ(task_end_overlapped_ex))
		our_clock = CREATE(clock_domain_create, describe_clock, NULL);
	if (our_clock)
		return RB_ITT_OVERLAP_STAMPED;
	return READ(task_begin_overlapped) && READ(task_end_overlapped) ? RB_ITT_OVERLAP_NOW : RB_ITT_NO_OVERLAP;
}

uintptr_t rb_itt_new_domain(const char *name) { return (uintptr_t)CREATE(domain_create, name); }

uintptr_t rb_itt_new_name(const char *text) { return (uintptr_t)CREATE(string_handle_create, text); }

uintptr_t rb_itt_new_counter(const char *name, const char *domain) {
	return (uintptr_t)CREATE(counter_create_typed, name, domain, RB_ITT_INT64);
}

// Returns NULL if the collector gave no handle at all.
static void *name_of(const struct rb_itt_task *t) { return t->name ? (void *)t->name : shared_name; }

// Returns NULL if the task has nothing to add.
static void *format_of(const struct rb_itt_task *t) { return !t->name ? name_format : t->ids[0] ? ids_format : NULL; }

// The address keeps our ids apart from those of other clients in the process.
static struct rb_itt_id id_of(uint64_t id) { return (struct rb_itt_id){(uintptr_t)&rb_itt, id, 0}; }

// Adds the task's metadata for a collector from before formatted metadata.
static void add_strings(domain_handle d, const struct rb_itt_task *t) {
	if (t->ids[0] && ids_key)
		(void)CALL_IN(d, metadata_str_add, id_of(t->id), ids_key, t->ids, strlen(t->ids));
	if (!t->name && name_key)
		(void)CALL_IN(d, metadata_str_add, id_of(t->id), name_key, t->text, strlen(t->text));
}

static void end_task(uintptr_t domain) { (void)CALL_IN((domain_handle)domain, task_end); }

// An open task whose id must be destroyed at its end.
struct task_with_id {
	domain_handle domain;
	struct rb_itt_id id;
};

static void end_task_with_id(uintptr_t task) {
	struct task_with_id *open = (struct task_with_id *)task;
	(void)CALL_IN(open->domain, task_end);
	(void)CALL_IN(open->domain, id_destroy, open->id);
	free(open);
}

// String metadata finds its task by id, so only these tasks need one.
static struct rb_itt_undo begin_task_with_id(domain_handle d, const struct rb_itt_task *t) {
	struct task_with_id *open = malloc(sizeof *open);
	if (!open)
		return (struct rb_itt_undo){0};
	*open = (struct task_with_id){d, id_of(t->id)};
	bool created = CALL_IN(d, id_create, open->id);
	if (CALL_IN(d, task_begin, open->id, no_id, name_of(t))) {
		add_strings(d, t);
		return (struct rb_itt_undo){end_task_with_id, (uintptr_t)open};
	}
	if (created)
		(void)CALL_IN(d, id_destroy, open->id);
	free(open);
	return (struct rb_itt_undo){0};
}

struct rb_itt_undo rb_itt_begin(const struct rb_itt_task *t) {
	domain_handle d = (domain_handle)t->domain;
	void *format = format_of(t);
	if (!name_of(t))
		return (struct rb_itt_undo){0};
	if (format && !READ(formatted_metadata_add))
		return begin_task_with_id(d, t);
	if (!CALL_IN(d, task_begin, no_id, no_id, name_of(t)))
		return (struct rb_itt_undo){0};
	if (format)
		(void)CALL_IN(d, formatted_metadata_add, format, t->ids, t->text);
	return (struct rb_itt_undo){end_task, t->domain};
}

// A mark is an empty task, since VTune may show nothing for __itt_marker.
void rb_itt_mark(const struct rb_itt_task *t) {
	struct rb_itt_undo undo = rb_itt_begin(t);
	if (undo.call)
		undo.call(undo.argument);
}

// On our clock, an id's life has the times of its task, and not those of the delivery.
static bool create_overlapped_id(domain_handle d, struct rb_itt_id id, uint64_t tick) {
	return (our_clock && CALL_IN(d, id_create_ex, our_clock, tick, id)) || CALL_IN(d, id_create, id);
}

static bool destroy_overlapped_id(domain_handle d, struct rb_itt_id id, uint64_t tick) {
	return (our_clock && CALL_IN(d, id_destroy_ex, our_clock, tick, id)) || CALL_IN(d, id_destroy, id);
}

bool rb_itt_begin_overlapped(const struct rb_itt_task *t, uint64_t tick) {
	domain_handle d = (domain_handle)t->domain;
	struct rb_itt_id id = id_of(t->id);
	if (!name_of(t))
		return false;
	bool created = create_overlapped_id(d, id, tick);
	bool began = our_clock ? CALL_IN(d, task_begin_overlapped_ex, our_clock, tick, id, no_id, name_of(t))
	                       : CALL_IN(d, task_begin_overlapped, id, no_id, name_of(t));
	if (!began) {
		if (created)
			destroy_overlapped_id(d, id, tick);
		return false;
	}
	void *format = format_of(t);
	if (!READ(formatted_metadata_add_overlapped))
		add_strings(d, t);
	else if (format)
		(void)CALL_IN(d, formatted_metadata_add_overlapped, id, format, t->ids, t->text);
	return true;
}

void rb_itt_end_overlapped(uintptr_t domain, uint64_t id, uint64_t tick) {
	domain_handle d = (domain_handle)domain;
	if (our_clock)
		(void)CALL_IN(d, task_end_overlapped_ex, our_clock, tick, id_of(id));
	else
		(void)CALL_IN(d, task_end_overlapped, id_of(id));
	destroy_overlapped_id(d, id_of(id), tick);
}

void rb_itt_count(uintptr_t counter, int64_t value) {
	if (!counter)
		return;
	if (READ(counter_set_value))
		CALL(counter_set_value, (void *)counter, &value);
	else
		CALL(counter_set_value_v3, (void *)counter, &value);
}

void rb_itt_name_thread(const char *name) { CALL(thread_set_name, name); }

void rb_itt_collect(bool on) {
	if (on)
		CALL(resume);
	else
		CALL(pause);
}
