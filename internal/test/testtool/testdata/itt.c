// A recording ITT collector. A domain named "disabled" gets no flags. It aborts
// on a task whose id was not created, or was destroyed before the task's end.
//
// Naming a thread is how a test gives it an order:
//
//   clear          empty every entry of the client's table but thread_set_name
//   restore        fill the table again
//   disable        take the flags from the newest domain
//   release        let the task named "stuck" go on
//   count ids      print how many ids are alive
//
//   BY_SYMBOL      has __itt_api_version in place of __itt_api_init
//   NO_CLOCK       takes overlapped tasks only as they happen
//   NO_OVERLAP     has no overlapped tasks
//   NO_FORMATTED   has no formatted metadata
//   NO_END         has no __itt_task_end
//   SLOW           takes 100 ms over an overlapped task named "slow"
//   STUCK          holds an overlapped task named "stuck", and the lock of its log
#include "log.h"

#include "internal/native/abi/itt.h"

#include <dlfcn.h>
#include <search.h>
#include <semaphore.h>
#include <stdarg.h>

// Intel's client reads and links whole records, so these have their full size.
struct domain {
	struct rb_itt_domain start;
	void *rest[4];
};

struct string {
	const char *text;
	void *rest[4];
};

static struct rb_itt_clock_info clock_info;
static struct rb_itt_global *client;
static struct domain *newest_domain;
static sem_t released;

__attribute__((constructor)) static void load(void) {
	open_log("RECORD_ITT");
	sem_init(&released, 0, 0);
}

// The ids that are alive, by their second word. Benchmarks do without them.
#ifdef NO_EVENTS
static void add_id(struct rb_itt_id id) {}
static void remove_id(struct rb_itt_id id) {}
static void need_id(struct rb_itt_id id) {}
static const int id_count;
#else
static pthread_mutex_t id_lock = PTHREAD_MUTEX_INITIALIZER;
static void *ids;
static int id_count;

static int compare(const void *a, const void *b) { return (a > b) - (a < b); }

static void need_id(struct rb_itt_id id) {
	pthread_mutex_lock(&id_lock);
	if (id.d2 && !tfind((void *)id.d2, &ids, compare))
		abort();
	pthread_mutex_unlock(&id_lock);
}

static void add_id(struct rb_itt_id id) {
	pthread_mutex_lock(&id_lock);
	tsearch((void *)id.d2, &ids, compare);
	id_count++;
	pthread_mutex_unlock(&id_lock);
}

static void remove_id(struct rb_itt_id id) {
	pthread_mutex_lock(&id_lock);
	if (!tdelete((void *)id.d2, &ids, compare))
		abort();
	id_count--;
	pthread_mutex_unlock(&id_lock);
}
#endif

void __itt_id_create(struct rb_itt_domain *d, struct rb_itt_id id) { add_id(id); }
void __itt_id_destroy(struct rb_itt_domain *d, struct rb_itt_id id) { remove_id(id); }

static void *new_string(const char *text) {
	struct string *s = calloc(1, sizeof *s);
	s->text = strdup(text);
	return s;
}

void *__itt_domain_create(const char *name) {
	log_call("domain", 0, name, name, NULL);
	struct domain *d = calloc(1, sizeof *d);
	d->start = (struct rb_itt_domain){strcmp(name, "disabled") != 0, strdup(name)};
	__atomic_store_n(&newest_domain, d, __ATOMIC_RELAXED);
	return d;
}

void *__itt_string_handle_create(const char *text) {
	log_call("string", 0, NULL, text, NULL);
	return new_string(text);
}

void __itt_task_begin(struct rb_itt_domain *d, struct rb_itt_id id, struct rb_itt_id parent, struct string *name) {
	need_id(id);
	log_call("push", id.d2, d->name, name->text, NULL);
}

#ifndef NO_END
void __itt_task_end(struct rb_itt_domain *d) { log_call("pop", 0, d->name, NULL, NULL); }
#endif

#ifndef NO_OVERLAP
static void begin_at(uint64_t ns, struct rb_itt_domain *d, struct rb_itt_id id, struct string *name) {
#ifdef SLOW
	if (!strcmp(name->text, "slow"))
		usleep(100000);
#endif
#ifdef STUCK
	if (!strcmp(name->text, "stuck")) {
		flockfile(log_file);
		while (sem_wait(&released) != 0)
			continue;
		funlockfile(log_file);
	}
#endif
	need_id(id);
	log_at(ns, "start", id.d2, d->name, name->text, NULL);
}

void __itt_task_begin_overlapped(struct rb_itt_domain *d, struct rb_itt_id id, struct rb_itt_id parent, struct string *name) {
	begin_at(now(), d, id, name);
}

void __itt_task_end_overlapped(struct rb_itt_domain *d, struct rb_itt_id id) {
	need_id(id);
	log_call("end", id.d2, d->name, NULL, NULL);
}

#ifndef NO_CLOCK
static uint64_t clock_made;

void *__itt_clock_domain_create(void (*describe)(struct rb_itt_clock_info *, void *), void *data) {
	describe(&clock_info, data);
	clock_made = now();
	return &clock_info;
}

static uint64_t from_ticks(struct rb_itt_clock_info *c, uint64_t ticks) {
	return clock_made + (ticks - c->base) * 1000000000 / c->frequency;
}

void __itt_id_create_ex(struct rb_itt_domain *d, void *clock, uint64_t ticks, struct rb_itt_id id) { add_id(id); }
void __itt_id_destroy_ex(struct rb_itt_domain *d, void *clock, uint64_t ticks, struct rb_itt_id id) { remove_id(id); }

void __itt_task_begin_overlapped_ex(struct rb_itt_domain *d, void *clock, uint64_t ticks, struct rb_itt_id id,
	struct rb_itt_id parent, struct string *name) {
	begin_at(from_ticks(clock, ticks), d, id, name);
}

void __itt_task_end_overlapped_ex(struct rb_itt_domain *d, void *clock, uint64_t ticks, struct rb_itt_id id) {
	need_id(id);
	log_at(from_ticks(clock, ticks), "end", id.d2, d->name, NULL, NULL);
}
#endif
#endif

#ifndef NO_FORMATTED
#define LOG_FORMATTED(id) \
	char detail[1024]; \
	va_list args; \
	va_start(args, format); \
	vsnprintf(detail, sizeof detail, format->text, args); \
	va_end(args); \
	log_call("metadata", id, d->name, NULL, detail)

void __itt_formatted_metadata_add(struct rb_itt_domain *d, struct string *format, ...) { LOG_FORMATTED(0); }

void __itt_formatted_metadata_add_overlapped(struct rb_itt_domain *d, struct rb_itt_id id, struct string *format, ...) {
	LOG_FORMATTED(id.d2);
}
#endif

void __itt_metadata_str_add(struct rb_itt_domain *d, struct rb_itt_id id, struct string *key, const char *text, size_t length) {
	char detail[1024];
	snprintf(detail, sizeof detail, "%s%.*s", strcmp(key->text, "name") ? "" : "name=", (int)length, text);
	log_call("metadata", id.d2, d->name, key->text, detail);
}

void *__itt_counter_create_typed(const char *name, const char *domain, int type) {
	struct string *s = new_string(name);
	s->rest[0] = strdup(domain);
	return type == RB_ITT_INT64 ? s : NULL;
}

void __itt_counter_set_value(struct string *counter, int64_t *value) {
	char detail[32];
	sprintf(detail, "value=%ld", *value);
	log_call("count", 0, counter->rest[0], counter->text, detail);
}

static void fill_table(int groups) {
	for (struct rb_itt_function *f = client->functions; f->name; f++) {
		void *found = f->group & groups ? dlsym(client->library, f->name) : NULL;
		*f->pointer = found ? found : f->null_stub;
	}
}

void __itt_thread_set_name(const char *name) {
	if (!strcmp(name, "clear"))
		fill_table(RB_ITT_GROUP_THREAD);
	else if (!strcmp(name, "restore"))
		fill_table(RB_ITT_GROUP_ALL);
	else if (!strcmp(name, "disable"))
		newest_domain->start.flags = 0;
	else if (!strcmp(name, "release"))
		sem_post(&released);
	else if (!strcmp(name, "count ids"))
		dprintf(STDOUT_FILENO, "itt: %d ids are alive\n", id_count);
	else
		log_call("thread", syscall(SYS_gettid), NULL, name, NULL);
}

void __itt_pause(void) { log_call("pause", 0, NULL, NULL, NULL); }
void __itt_resume(void) { log_call("resume", 0, NULL, NULL, NULL); }

#ifdef BY_SYMBOL
const char *__itt_api_version(void) { return "recording collector"; }
#else
void __itt_api_init(struct rb_itt_global *global, int groups) {
	client = global;
	static const unsigned char magic[] = RB_ITT_MAGIC;
	if (memcmp(client->magic, magic, sizeof magic) != 0 || !client->mutex_ready || client->library_path)
		abort();
	pthread_mutex_lock(&client->mutex);
	pthread_mutex_lock(&client->mutex);
	fill_table(groups);
	pthread_mutex_unlock(&client->mutex);
	pthread_mutex_unlock(&client->mutex);
}
#endif
