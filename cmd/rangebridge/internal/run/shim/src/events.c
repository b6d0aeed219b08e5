// Writing events. A range is recorded whole or counted as lost: a push is written only if
// its pop will fit too. What is inside a lost range is lost with it, since it would
// otherwise get the wrong parent.

#include "shim.h"

#include <unistd.h>

// How many end slots a start tries.
enum { SLOT_TRIES = 64 };

static bool is_inside_lost_range(const struct rb_thread *t) {
	unsigned i = t->depth;
	while (i > 0 && t->open[i - 1].fate == RB_PAUSED)
		i--;
	return i > 0 && t->open[i - 1].fate == RB_LOST;
}

static bool has_lost_its_parent(const struct rb_thread *t, const struct rb_event *e) { return !rb_names_its_parent(e) && is_inside_lost_range(t); }

// Writes a push, a start or a mark, or counts why not.
static enum rb_fate record(struct rb_thread *t, enum rb_kind kind, const struct rb_event *e) {
	if (e->paused) {
		RB_COUNT(rb_memory.header->paused);
		return RB_PAUSED;
	}
	if (!has_lost_its_parent(t, e) && rb_write(t, kind, t->recorded, e))
		return RB_RECORDED;
	RB_COUNT(*(t->no_memory ? &rb_memory.header->lost_no_memory : t->ring ? &t->ring->lost : &rb_memory.header->lost_no_ring));
	return RB_LOST;
}

// Is rb_writer, but counts a range as lost if there is none.
static struct rb_thread *range_writer(void) {
	struct rb_thread *t = rb_writer();
	if (!t && rb_memory.header)
		RB_COUNT(*(rb_self ? &rb_memory.header->lost_in_handler : &rb_memory.header->lost_no_memory));
	return t;
}

void rb_push(const void *stack, uint64_t key, const struct rb_event *e) {
	RB_HELD struct rb_thread *t = range_writer();
	if (!t)
		return;
	if (t->depth == RB_MAX_DEPTH) {
		t->too_deep++;
		RB_COUNT(rb_memory.header->lost_too_many);
		return;
	}
	enum rb_fate fate = record(t, RB_PUSH, e);
	t->recorded += fate == RB_RECORDED;
	t->open[t->depth++] = (struct rb_open){stack, key, e->text.bytes, fate};
}

// Returns the innermost range that matches, or NULL. depth is its place among the recorded ones.
static struct rb_open *find_open(struct rb_thread *t, const void *stack, uint64_t key, const char *domain, unsigned *depth) {
	*depth = t->recorded;
	for (unsigned i = t->depth; i-- > 0;) {
		*depth -= t->open[i].fate == RB_RECORDED;
		if (t->open[i].stack == stack && (key == 0 || t->open[i].key == key) && (!domain || strcmp(t->open[i].domain, domain) == 0))
			return &t->open[i];
	}
	return NULL;
}

void rb_pop(const void *stack, uint64_t time) {
	RB_HELD struct rb_thread *t = rb_hold();
	if (!t)
		return;
	if (t->too_deep > 0) {
		t->too_deep--;
		return;
	}
	unsigned depth;
	struct rb_open *open = find_open(t, stack, 0, NULL, &depth);
	if (!open)
		return;
	if (open->fate == RB_RECORDED) {
		rb_write_pop(t, depth, time);
		t->recorded--;
	}
	for (t->depth--; open < &t->open[t->depth]; open++)
		open[0] = open[1];
}

static bool swap_slot(uint64_t id, uint64_t from, uint64_t to) {
	return __atomic_compare_exchange_n(&rb_memory.end_slots[id % RB_END_SLOTS], &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

uint64_t rb_start(struct rb_event *e) {
	RB_HELD struct rb_thread *t = range_writer();
	if (!t)
		return 0;
	if (e->paused || !t->ring || has_lost_its_parent(t, e)) {
		record(t, RB_START, e); // only to count it
		return 0;
	}
	e->flags |= RB_HAS_ID;
	for (int i = 0; i < SLOT_TRIES; i++) {
		e->id = RB_COUNT(rb_memory.header->last_id) + 1;
		if (!swap_slot(e->id, 0, e->id))
			continue;
		if (record(t, RB_START, e) == RB_RECORDED)
			return e->id;
		swap_slot(e->id, e->id, 0);
		return 0;
	}
	rb_wake_reader();
	RB_COUNT(rb_memory.header->lost_too_many);
	return 0;
}

void rb_end(uint64_t id, uint64_t time) {
	if (rb_memory.header && id != 0 && id < RB_ENDED)
		swap_slot(id, id, RB_ENDED | (time ? time : rb_now()));
}

// Reports whether a mark is rangebridge's own "disclaim", which has the ids payload with no span in it.
static bool is_disclaimer(const struct rb_event *e) {
	static const char name[] = "disclaim", no_span[] = "0000000000000000";
	return e->flags & RB_HAS_SPAN && e->name.size == sizeof name - 1 && memcmp(e->name.bytes, name, e->name.size) == 0 &&
		memcmp(e->span->span, no_span, sizeof e->span->span) == 0;
}

static void disclaim(void) {
	uint64_t *at = &rb_memory.header->disclaimed_at[(unsigned)getpid() % RB_PROCESS_SLOTS];
	uint64_t now = rb_now(), known = 0;
	while (known < now && !__atomic_compare_exchange_n(at, &known, now, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		continue;
}

void rb_mark(const struct rb_event *e) {
	if (rb_memory.header && is_disclaimer(e)) {
		disclaim();
		return;
	}
	RB_HELD struct rb_thread *t = range_writer();
	if (t)
		record(t, RB_MARK, e);
}

void rb_name_thread(uint32_t thread, struct rb_text name) {
	RB_HELD struct rb_thread *t = rb_writer();
	if (t && !rb_write(t, RB_THREAD_NAME, 0, &(struct rb_event){.flags = RB_HAS_ID, .id = thread, .name = name}))
		RB_COUNT(rb_memory.header->lost_metadata);
}

bool rb_describe_pushed(const void *stack, uint64_t key, const char *domain, const struct rb_event *e) {
	RB_HELD struct rb_thread *t = rb_hold();
	unsigned depth;
	struct rb_open *open = t && t->too_deep == 0 ? find_open(t, stack, key, domain, &depth) : NULL;
	if (open && open->fate == RB_RECORDED && !rb_write(t, RB_METADATA, depth, e))
		RB_COUNT(rb_memory.header->lost_metadata);
	return open;
}

void rb_describe_started(uint64_t id, struct rb_event *e) {
	RB_HELD struct rb_thread *t = id ? rb_writer() : NULL;
	e->flags |= RB_HAS_ID;
	e->id = id;
	if (t && !rb_write(t, RB_METADATA, 0, e))
		RB_COUNT(rb_memory.header->lost_metadata);
}
