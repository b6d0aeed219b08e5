//go:build cgo && linux && (amd64 || arm64)

#include "thread.h"

#include <pthread.h>
#include <stdlib.h>

uint32_t rb_thread_deaths, rb_thread_silenced;

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool have_key;

void rb_thread_undo(uintptr_t func, uintptr_t arg) {
	if (func && !__atomic_load_n(&rb_thread_silenced, __ATOMIC_ACQUIRE))
		((void (*)(uintptr_t))func)(arg);
}

// Runs on the dying thread, after the Go runtime has left it.
static void on_thread_exit(void *record) {
	struct rb_thread *t = record;
	for (int depth = t->depth - 1; depth >= 0; depth--)
		for (int tool = RB_MAX_TOOLS - 1; tool >= 0; tool--)
			rb_thread_undo(t->undos[depth][tool].func, t->undos[depth][tool].arg);
	// Go may free the record from here on.
	__atomic_store_n(&t->dead, 1, __ATOMIC_SEQ_CST);
	__atomic_add_fetch(&rb_thread_deaths, 1, __ATOMIC_SEQ_CST);
}

static void create_key(void) { have_key = pthread_key_create(&key, on_thread_exit) == 0; }

struct rb_thread *rb_thread_watch(void) {
	pthread_once(&key_once, create_key);
	struct rb_thread *t = have_key ? calloc(1, sizeof *t) : NULL;
	if (t && pthread_setspecific(key, t) != 0) {
		free(t);
		return NULL;
	}
	return t;
}
