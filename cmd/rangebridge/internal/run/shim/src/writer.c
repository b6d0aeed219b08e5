// Appending records to a thread's ring. A ring starts in its small home. When that is full it
// moves to an extent of the pool, and then to larger ones; after a calm spell it moves home.

#include "shim.h"

#include <errno.h>
#include <sys/mman.h>

enum {
	URGENT_SHARE = 16, // of a ring, is kept for urgent records
	GROWTH = 4,
	// Larger extents come only from the pool's second half, so that a few cannot starve the rest.
	SMALL_EXTENT = 1 << 20,
	// A ring that could not grow tries again after this many records.
	GROW_AFTER = 256,
	WAKE_AT = 256 << 10, // unread bytes
	CALM_SHARE = 16, // of an extent, is unread at most during a calm spell
	MOVE_SIZE = sizeof(struct rb_record) + sizeof(uint64_t),
};
static const uint64_t calm_spell = 5000000000; // nanoseconds

static inline void put(struct rb_thread *t, const void *bytes, size_t size) {
	size_t at = t->head & (t->size - 1), room = t->size - at;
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

static uint32_t home_size(void) { return rb_memory.geometry.ring_size < RB_HOME ? rb_memory.geometry.ring_size : RB_HOME; }

// A forked child takes a ring of its own, and would never unmap those of its parent's threads.
static char *map_ring(uint64_t offset, size_t size) {
	char *ring = rb_map(offset, size);
	if (ring)
		madvise(ring, size, MADV_DONTFORK);
	return ring;
}

bool rb_open_ring(struct rb_thread *t) {
	t->data = t->home = map_ring(rb_memory.homes + (uint64_t)(t->ring - rb_memory.rings) * RB_HOME, RB_HOME);
	t->size = home_size();
	t->head = __atomic_load_n(&t->ring->head, __ATOMIC_ACQUIRE);
	t->moved_at = 0;
	t->no_memory = !t->home;
	return t->home;
}

void rb_close_ring(struct rb_thread *t) {
	if (t->data != t->home)
		munmap(t->data, t->size);
	if (t->home)
		munmap(t->home, RB_HOME);
	t->data = t->home = NULL;
	t->ring = NULL;
}

static void free_units(uint32_t first, uint32_t count) {
	while (count-- > 0)
		__atomic_store_n(&rb_memory.units[first + count], 0, __ATOMIC_RELEASE);
}

static bool claim_unit(uint32_t *unit) {
	uint32_t free = 0;
	return !__atomic_load_n(unit, __ATOMIC_RELAXED) && __atomic_compare_exchange_n(unit, &free, 1, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

// Returns the first unit of a free extent, which is now the caller's, or -1.
static int64_t claim_extent(uint32_t size) {
	uint32_t count = size / RB_UNIT, all = rb_memory.geometry.unit_count;
	for (uint32_t first = size > SMALL_EXTENT ? all / 2 : 0; first + count <= all; first += count) {
		uint32_t claimed = 0;
		while (claimed < count && claim_unit(&rb_memory.units[first + claimed]))
			claimed++;
		if (claimed == count)
			return first;
		free_units(first, claimed);
	}
	return -1;
}

// The reader frees the extent that is left, once it has read this record.
static void move(struct rb_thread *t, char *data, uint32_t size, uint64_t where) {
	__atomic_store_n(&t->ring->moved, 1, __ATOMIC_RELAXED);
	put(t, &(struct rb_record){.kind = RB_MOVE, .flags = RB_HAS_ID}, sizeof(struct rb_record));
	put(t, &where, sizeof where);
	publish(t);
	if (t->data != t->home)
		munmap(t->data, t->size);
	t->data = data;
	t->size = size;
	t->moved_at = t->head;
	t->busy_at = rb_now();
}

static bool grow(struct rb_thread *t) {
	uint32_t most = rb_memory.geometry.ring_size, size = t->size > most / GROWTH ? most : t->size * GROWTH;
	rb_wake_reader();
	if (t->size == most || t->refusals++ % GROW_AFTER != 0)
		return false;
	int saved = errno;
	int64_t first = claim_extent(size);
	char *data = first < 0 ? NULL : map_ring(rb_memory.pool + first * RB_UNIT, size);
	t->no_memory = first >= 0 && !data;
	if (t->no_memory)
		free_units(first, size / RB_UNIT);
	if (data) {
		move(t, data, size, (uint64_t)first << 32 | size);
		t->refusals = 0;
	}
	errno = saved;
	return data;
}

static bool make_room(struct rb_thread *t, size_t size, bool urgent, uint64_t now) {
	uint64_t tail = __atomic_load_n(&t->ring->tail, __ATOMIC_ACQUIRE);
	if (tail > t->head)
		return false;
	if (t->head - tail > WAKE_AT || t->head - tail > rb_memory.geometry.ring_size / 4)
		rb_wake_reader();
	// What came before the last move takes no room here.
	uint64_t used = t->head - (tail > t->moved_at ? tail : t->moved_at);
	if (used > t->size / CALM_SHARE || tail < t->moved_at) {
		t->busy_at = now > t->busy_at ? now : t->busy_at;
	} else if (t->data != t->home && now > t->busy_at + calm_spell) {
		move(t, t->home, home_size(), 0);
		used = 0;
	}
	size_t owed = (t->recorded + 1) * sizeof(struct rb_record) + MOVE_SIZE, spared = urgent ? 0 : t->size / URGENT_SHARE;
	// A ring that another thread left may be too full even to move.
	return used + size + owed + spared <= t->size || (used + MOVE_SIZE <= t->size && grow(t));
}

bool rb_write(struct rb_thread *t, enum rb_kind kind, unsigned depth, const struct rb_event *e) {
	size_t id = e->flags & RB_HAS_ID ? sizeof e->id : 0, value = e->flags & RB_HAS_VALUE ? sizeof e->value : 0;
	size_t span = e->flags & RB_HAS_SPAN ? sizeof *e->span : 0;
	size_t size = (sizeof(struct rb_record) + id + value + span + e->name.size + e->text.size + 7) & ~7ull;
	struct rb_record record = {kind, e->flags, depth, e->name.size, e->text.size, e->time ? e->time : rb_now()};
	if (!t->ring || !make_room(t, size, kind == RB_THREAD || rb_names_its_parent(e), record.time))
		return false;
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
