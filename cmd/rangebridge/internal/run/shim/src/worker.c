// The plain functions by which a worker joins a request. They keep nothing of the header.

#include "shim.h"

enum { MAX_TRACEPARENT = 256 };

static const char entered; // its address stands for their stack

// Puts this thread's ranges under the span that a W3C traceparent names, until
// rangebridge_leave. With NULL or an invalid one, they stay where they would have been.
RB_EXPORT void rangebridge_enter(const char *traceparent) {
	if (rb_attach())
		rb_push(&entered, 0, &(struct rb_event){.flags = RB_FROM_ENTER, .name = rb_text_of(traceparent, MAX_TRACEPARENT)});
}

// Undoes this thread's latest rangebridge_enter.
RB_EXPORT void rangebridge_leave(void) { rb_pop(&entered, 0); }
