// Counting the calls that are not taken.

#include "shim.h"

static long count(enum rb_untaken kind) {
	uint64_t shard = ((uintptr_t)pthread_self() * 0x9E3779B97F4A7C15 >> 32) % RB_SHARDS;
	if (rb_memory.header)
		RB_COUNT(rb_memory.header->untaken[shard].calls[kind]);
	return 0;
}

#define KINDS(F) F(RB_COUNTERS) F(RB_FRAMES) F(RB_EVENTS) F(RB_SYNC) F(RB_RELATIONS) F(RB_HEAP) F(RB_NAMING) F(RB_STRAY_METADATA) F(RB_OTHER)
#define DEFINE(kind) static long count_##kind(void) { return count(kind); }
#define LIST(kind) [kind] = count_##kind,

KINDS(DEFINE)

long (*const rb_untaken[RB_UNTAKEN_KINDS])(void) = {KINDS(LIST)};

void *rb_untaken_itt(const char *name) {
	static const struct {
		const char *part;
		enum rb_untaken kind;
	} kinds[] = {
		{"counter", RB_COUNTERS}, {"histogram", RB_COUNTERS}, {"frame", RB_FRAMES}, {"event", RB_EVENTS}, {"mark", RB_EVENTS},
		{"sync", RB_SYNC}, {"relation", RB_RELATIONS}, {"task_group", RB_RELATIONS}, {"heap", RB_HEAP}, {"memory", RB_HEAP},
	};
	// These report nothing. A runtime that finds one of them bound may do much more work.
	if (strstr(name, "create") || strstr(name, "destroy") || strstr(name, "api_version"))
		return NULL;
	for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
		if (strstr(name, kinds[i].part))
			return (void *)rb_untaken[kinds[i].kind];
	return (void *)rb_untaken[RB_OTHER];
}
