#ifndef RB_THREAD_H
#define RB_THREAD_H

#include <stdbool.h>
#include <stdint.h>

enum { RB_MAX_DEPTH = 128, RB_MAX_TOOLS = 4 };

struct rb_undo {
	uintptr_t func, arg;
};

struct rb_thread {
	int32_t depth;
	uint32_t dead;
	struct rb_undo undos[RB_MAX_DEPTH][RB_MAX_TOOLS];
};

extern uint32_t rb_thread_deaths, rb_thread_silenced;

struct rb_thread *rb_thread_watch(void);
void rb_thread_undo(uintptr_t func, uintptr_t arg);

#endif
