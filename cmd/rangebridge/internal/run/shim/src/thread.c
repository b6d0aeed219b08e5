// A thread's ring, from its first event to its exit.

#include "shim.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// A thread that found no ring looks again after this many events.
enum { RETRY_AFTER = 1000 };
enum { WIPE_ON_FORK = 18 }; // for madvise; old headers lack it

__thread struct rb_thread *rb_self;
static pthread_key_t exit_key;

static void give_up_ring(struct rb_thread *t) {
	pthread_mutex_unlock(&t->ring->owner);
	rb_close_ring(t);
}

static void on_thread_exit(void *thread) {
	struct rb_thread *t = thread;
	if (t->depth > 0 && !t->exiting) {
		// Another destructor may yet pop these, so wait one round.
		t->exiting = true;
		pthread_setspecific(exit_key, t);
		return;
	}
	rb_self = NULL; // first, so that a signal handler does not write to the ring
	if (t->ring)
		give_up_ring(t);
	munmap(t, sizeof *t);
}

// The ring and the open ranges stay the parent's. If the child pops those, nothing happens.
// A kernel that has WIPE_ON_FORK does this itself, also for _Fork and clone, which run no handlers.
static void on_fork_in_child(void) {
	if (rb_self)
		memset(rb_self, 0, offsetof(struct rb_thread, open));
}

static void attach(void) {
	int saved = errno;
	if (pthread_key_create(&exit_key, on_thread_exit) == 0 && pthread_atfork(NULL, NULL, on_fork_in_child) == 0)
		rb_find_memory();
	errno = saved;
}

bool rb_attach(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, attach);
	return rb_memory.header;
}

void rb_greet(void) {
	if (rb_attach())
		RB_COUNT(rb_memory.header->clients);
}

static bool try_to_own(struct rb_ring *ring) {
	int error = pthread_mutex_trylock(&ring->owner);
	return error == 0 || (error == EOWNERDEAD && pthread_mutex_consistent(&ring->owner) == 0);
}

// Takes a ring whose thread is gone, and in which at most `unread` bytes wait.
static struct rb_ring *take_used_ring(uint64_t unread) {
	uint32_t used = __atomic_load_n(&rb_memory.header->rings_used, __ATOMIC_RELAXED);
	for (uint32_t i = 0; i < used && i < rb_memory.geometry.ring_count; i++) {
		struct rb_ring *ring = &rb_memory.rings[i];
		uint64_t tail = __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE), head = __atomic_load_n(&ring->head, __ATOMIC_RELAXED);
		if (!__atomic_load_n(&ring->lock_word, __ATOMIC_ACQUIRE) || head - tail > unread || !try_to_own(ring))
			continue;
		if (!__atomic_load_n(&ring->moved, __ATOMIC_ACQUIRE))
			return ring;
		pthread_mutex_unlock(&ring->owner);
	}
	return NULL;
}

static struct rb_ring *take_new_ring(void) {
	uint32_t *used = &rb_memory.header->rings_used, i = __atomic_load_n(used, __ATOMIC_RELAXED);
	do {
		if (i >= rb_memory.geometry.ring_count)
			return NULL;
	} while (!__atomic_compare_exchange_n(used, &i, i + 1, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));

	struct rb_ring *ring = &rb_memory.rings[i];
	pthread_mutexattr_t robust;
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	// An emulator may have no robust mutexes. A killed thread then keeps its ring.
	if (pthread_mutex_init(&ring->owner, &robust) != 0)
		pthread_mutex_init(&ring->owner, NULL);
	pthread_mutexattr_destroy(&robust);
	if (!try_to_own(ring))
		return NULL;
#ifdef __GLIBC__
	uint32_t word = offsetof(struct rb_ring, owner);
#else
	uint32_t word = offsetof(struct rb_ring, owner) + sizeof(int); // musl has the mutex's type first
#endif
	__atomic_store_n(&ring->lock_word, word, __ATOMIC_RELEASE);
	return ring;
}

static void take_ring(struct rb_thread *t) {
	t->calls_before_retry = RETRY_AFTER;
	t->ring = take_used_ring(RB_MIN_RING / 4);
	t->ring = t->ring ? t->ring : take_new_ring();
	t->ring = t->ring ? t->ring : take_used_ring(RB_HOME);
	if (!t->ring)
		return;
	struct rb_event writer = {.flags = RB_HAS_ID, .id = (uint64_t)getpid() << 32 | (uint32_t)syscall(SYS_gettid)};
	if (!rb_open_ring(t) || !rb_write(t, RB_THREAD, 0, &writer))
		give_up_ring(t);
}

static struct rb_thread *new_thread(void) {
	struct rb_thread *t = mmap(NULL, sizeof *t, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (t == MAP_FAILED)
		return NULL;
	madvise(t, sizeof *t, WIPE_ON_FORK);
	if (pthread_setspecific(exit_key, t) == 0)
		return t;
	munmap(t, sizeof *t);
	return NULL;
}

struct rb_thread *rb_writer(void) {
	struct rb_thread *t = rb_hold();
	if ((t && t->ring) || !rb_memory.header)
		return t;
	int saved = errno;
	if (!rb_self) {
		rb_self = new_thread();
		t = rb_hold();
	}
	if (t && t->calls_before_retry-- == 0)
		take_ring(t);
	errno = saved;
	return t;
}
