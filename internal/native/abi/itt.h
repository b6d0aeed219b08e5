// What an ITT collector and its client expect of each other, on 64-bit Linux. An integration
// test holds every layout, name and number here against Intel's header and archive.
#ifndef RB_ITT_ABI_H
#define RB_ITT_ABI_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

struct rb_itt_id {
	unsigned long long d1, d2, d3;
};

// Only the start of the collector's record. A domain with no flags takes no calls.
struct rb_itt_domain {
	volatile int flags;
	const char *name;
};

// Only the start of a string handle.
struct rb_itt_string {
	const char *text;
};

struct rb_itt_clock_info {
	unsigned long long frequency, base;
};

enum { RB_ITT_UINT64 = 1, RB_ITT_INT64, RB_ITT_UINT32, RB_ITT_INT32, RB_ITT_UINT16, RB_ITT_INT16, RB_ITT_FLOAT, RB_ITT_DOUBLE };
enum { RB_ITT_SCOPE_TASK = 4, RB_ITT_COLLECT_HOST = 1 };
#define RB_ITT_NO_TIME (~0ull)

enum {
	RB_ITT_GROUP_LEGACY = 1 << 0,
	RB_ITT_GROUP_CONTROL = 1 << 1,
	RB_ITT_GROUP_THREAD = 1 << 2,
	RB_ITT_GROUP_COUNTER = 1 << 8,
	RB_ITT_GROUP_STRUCTURE = 1 << 12,
	RB_ITT_GROUP_ALL = -1,
};

// The functions that we call: result, name after "__itt_", parameters, group.
#define RB_ITT_FUNCTIONS(F) \
	F(struct rb_itt_domain *, domain_create, (const char *), RB_ITT_GROUP_STRUCTURE) \
	F(void *, string_handle_create, (const char *), RB_ITT_GROUP_STRUCTURE) \
	F(void, id_create, (const void *domain, struct rb_itt_id), RB_ITT_GROUP_STRUCTURE) \
	F(void, id_destroy, (const void *domain, struct rb_itt_id), RB_ITT_GROUP_STRUCTURE) \
	F(void, id_create_ex, (const void *domain, void *clock, unsigned long long time, struct rb_itt_id), RB_ITT_GROUP_STRUCTURE) \
	F(void, id_destroy_ex, (const void *domain, void *clock, unsigned long long time, struct rb_itt_id), RB_ITT_GROUP_STRUCTURE) \
	F(void, task_begin, (const void *domain, struct rb_itt_id, struct rb_itt_id parent, void *name), RB_ITT_GROUP_STRUCTURE) \
	F(void, task_end, (const void *domain), RB_ITT_GROUP_STRUCTURE) \
	F(void, task_begin_overlapped, (const void *domain, struct rb_itt_id, struct rb_itt_id parent, void *name), RB_ITT_GROUP_STRUCTURE) \
	F(void, task_end_overlapped, (const void *domain, struct rb_itt_id), RB_ITT_GROUP_STRUCTURE) \
	F(void, task_begin_overlapped_ex, (const void *domain, void *clock, unsigned long long time, struct rb_itt_id, struct rb_itt_id parent, void *name), RB_ITT_GROUP_STRUCTURE) \
	F(void, task_end_overlapped_ex, (const void *domain, void *clock, unsigned long long time, struct rb_itt_id), RB_ITT_GROUP_STRUCTURE) \
	F(void *, clock_domain_create, (void (*)(struct rb_itt_clock_info *, void *), void *), RB_ITT_GROUP_STRUCTURE) \
	F(void, formatted_metadata_add, (const void *domain, void *format, ...), RB_ITT_GROUP_STRUCTURE) \
	F(void, formatted_metadata_add_overlapped, (const void *domain, struct rb_itt_id, void *format, ...), RB_ITT_GROUP_STRUCTURE) \
	F(void, metadata_str_add, (const void *domain, struct rb_itt_id, void *key, const char *, size_t), RB_ITT_GROUP_STRUCTURE) \
	F(void *, counter_create_typed, (const char *name, const char *domain, int type), RB_ITT_GROUP_COUNTER) \
	F(void, counter_set_value, (void *counter, void *value), RB_ITT_GROUP_COUNTER) \
	F(void, counter_set_value_v3, (void *counter, void *value), RB_ITT_GROUP_COUNTER) \
	F(void, thread_set_name, (const char *), RB_ITT_GROUP_THREAD) \
	F(void, pause, (void), RB_ITT_GROUP_CONTROL | RB_ITT_GROUP_LEGACY) \
	F(void, resume, (void), RB_ITT_GROUP_CONTROL | RB_ITT_GROUP_LEGACY)

// The further functions that the shim takes from other clients.
#define RB_ITT_MORE_FUNCTIONS(F) \
	F(void, task_begin_fn, (const void *domain, struct rb_itt_id, struct rb_itt_id parent, void *function), RB_ITT_GROUP_STRUCTURE) \
	F(void, task_begin_ex, (const void *domain, void *clock, unsigned long long time, struct rb_itt_id, struct rb_itt_id parent, void *name), RB_ITT_GROUP_STRUCTURE) \
	F(void, task_begin_fn_ex, (const void *domain, void *clock, unsigned long long time, struct rb_itt_id, struct rb_itt_id parent, void *function), RB_ITT_GROUP_STRUCTURE) \
	F(void, task_end_ex, (const void *domain, void *clock, unsigned long long time), RB_ITT_GROUP_STRUCTURE) \
	F(void, region_begin, (const void *domain, struct rb_itt_id, struct rb_itt_id parent, void *name), RB_ITT_GROUP_STRUCTURE) \
	F(void, region_end, (const void *domain, struct rb_itt_id), RB_ITT_GROUP_STRUCTURE) \
	F(void, marker, (const void *domain, struct rb_itt_id, void *name, int scope), RB_ITT_GROUP_STRUCTURE) \
	F(void, marker_ex, (const void *domain, void *clock, unsigned long long time, struct rb_itt_id, void *name, int scope), RB_ITT_GROUP_STRUCTURE) \
	F(void, metadata_add, (const void *domain, struct rb_itt_id, void *key, int type, size_t count, void *values), RB_ITT_GROUP_STRUCTURE) \
	F(void, metadata_add_with_scope, (const void *domain, int scope, void *key, int type, size_t count, void *values), RB_ITT_GROUP_STRUCTURE) \
	F(void, metadata_str_add_with_scope, (const void *domain, int scope, void *key, const char *, size_t), RB_ITT_GROUP_STRUCTURE) \
	F(unsigned long long, get_timestamp, (void), RB_ITT_GROUP_STRUCTURE) \
	F(void, clock_domain_reset, (void), RB_ITT_GROUP_STRUCTURE) \
	F(void, pause_scoped, (int scope), RB_ITT_GROUP_CONTROL) \
	F(void, resume_scoped, (int scope), RB_ITT_GROUP_CONTROL) \
	F(void, detach, (void), RB_ITT_GROUP_CONTROL | RB_ITT_GROUP_LEGACY)

// One entry of the list that a collector fills. A NULL name ends the list. Only our own
// client has no stubs, which is how the shim knows it.
struct rb_itt_function {
	const char *name;
	void **pointer;
	void *init_stub, *null_stub;
	int group;
};

#define RB_ITT_MAGIC {0xED, 0xAB, 0xAB, 0xEC, 0x0D, 0xEE, 0xDA, 0x30}
enum { RB_ITT_MAJOR = 3, RB_ITT_MINOR = 0, RB_ITT_BUILD = 20250807, RB_ITT_STATE_READY = 4 };

// The client's record, which __itt_api_init is handed and may keep.
struct rb_itt_global {
	unsigned char magic[8];
	unsigned long major, minor, build;
	volatile long api_ready, mutex_ready, mutex_claims;
	pthread_mutex_t mutex;
	void *library, *error_handler;
	const char **library_path; // NULL, as in Intel's client
	struct rb_itt_function *functions;
	struct rb_itt_global *next;
	void *threads, *domains, *strings;
	int state;
	void *counters;
	unsigned processor_trace;
	void *histograms, *counter_metadata;
};

#endif
