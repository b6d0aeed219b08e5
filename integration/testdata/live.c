// The native side of programs/live.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

void live_push(const char *name) { nvtxRangePushA(name); }

void live_pop(void) { nvtxRangePop(); }

uint64_t live_start_async(void) { return nvtxRangeStartA("async"); }

void live_end_async(uint64_t id) { nvtxRangeEnd(id); }

static void *help(void *traceparent) {
	if (traceparent)
		nvtxRangePushA(traceparent);
	nvtxRangePushA("help");
	nvtxRangePop();
	if (traceparent)
		nvtxRangePop();
	return NULL;
}

// Runs the range "help" on a new thread, inside a range named traceparent unless that is NULL.
void live_help(char *traceparent) {
	pthread_t thread;
	pthread_create(&thread, NULL, help, traceparent);
	pthread_join(thread, NULL);
}
