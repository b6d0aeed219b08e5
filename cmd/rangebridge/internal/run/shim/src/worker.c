// The plain functions by which a worker joins a request. They keep nothing of the headers.

#include "shim.h"

enum { MAX_TRACEPARENT = 256 };

static const char entered; // its address stands for their stack

// Returns as many entries of a tracestate as fit in a record.
static struct rb_text whole_entries(const char *tracestate) {
	struct rb_text text = rb_text_of(tracestate, RB_MAX_TEXT + 1);
	if (text.size > RB_MAX_TEXT) {
		const char *comma = memrchr(text.bytes, ',', text.size);
		text.size = comma ? (size_t)(comma - text.bytes) : 0;
	}
	return text;
}

// Puts this thread's ranges under the span that a W3C traceparent names, until
// rangebridge_leave. With NULL or an invalid one, they stay where they would have been.
// The W3C tracestate may be NULL.
RB_EXPORT void rangebridge_enter_with_state(const char *traceparent, const char *tracestate) {
	struct rb_event e = {.flags = RB_FROM_ENTER, .name = rb_text_of(traceparent, MAX_TRACEPARENT), .text = whole_entries(tracestate)};
	if (rb_attach())
		rb_push(&entered, 0, &e);
}

RB_EXPORT void rangebridge_enter(const char *traceparent) { rangebridge_enter_with_state(traceparent, NULL); }

// Undoes this thread's latest enter of either kind.
RB_EXPORT void rangebridge_leave(void) { rb_pop(&entered, 0); }
