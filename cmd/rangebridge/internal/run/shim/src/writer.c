// Appending records to a thread's ring.

#include "shim.h"

// The share of a ring that is kept for urgent records.
enum { URGENT_SHARE = 16 };

static inline void put(struct rb_thread *t, const void *bytes, size_t size) {
	size_t at = t->head & (rb_memory.ring_size - 1), room = rb_memory.ring_size - at;
	if (size <= room) {
		if (size > 0)
			memcpy(t->data + at, bytes, size);
	} else {
		memcpy(t->data + at, bytes, room);
		memcpy(t->data, (const char *)bytes + room, size - room);
	}
	t->head += size;
}

static void publish(struct rb_thread *t) {
	t->head = (t->head + 7) & ~7ull;
	__atomic_store_n(&t->ring->head, t->head, __ATOMIC_RELEASE);
}

static bool has_room(struct rb_thread *t, size_t size, bool urgent) {
	uint64_t unread = t->head - __atomic_load_n(&t->ring->tail, __ATOMIC_ACQUIRE), whole = rb_memory.ring_size;
	if (unread > whole / 4)
		rb_wake_reader();
	size_t owed = (t->recorded + 1) * sizeof(struct rb_record), spared = urgent ? 0 : whole / URGENT_SHARE;
	return unread <= whole && unread + size + owed + spared <= whole;
}

bool rb_write(struct rb_thread *t, enum rb_kind kind, unsigned depth, const struct rb_event *e) {
	size_t id = e->flags & RB_HAS_ID ? sizeof e->id : 0, value = e->flags & RB_HAS_VALUE ? sizeof e->value : 0;
	size_t span = e->flags & RB_HAS_SPAN ? sizeof *e->span : 0;
	size_t size = (sizeof(struct rb_record) + id + value + span + e->name.size + e->text.size + 7) & ~7ull;
	if (!t->ring || !has_room(t, size, kind == RB_THREAD || rb_names_its_parent(e)))
		return false;
	struct rb_record record = {kind, e->flags, depth, e->name.size, e->text.size, e->time ? e->time : rb_now()};
	put(t, &record, sizeof record);
	put(t, &e->id, id);
	put(t, &e->value, value);
	put(t, e->span, span);
	put(t, e->name.bytes, e->name.size);
	put(t, e->text.bytes, e->text.size);
	publish(t);
	return true;
}

void rb_write_pop(struct rb_thread *t, unsigned depth, uint64_t time) {
	struct rb_record pop = {.kind = RB_POP, .depth = depth, .time = time ? time : rb_now()};
	put(t, &pop, sizeof pop);
	publish(t);
}
