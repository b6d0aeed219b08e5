//go:build cgo && linux && (amd64 || arm64)

#include "driver.h"

#include <dlfcn.h>
#include <stddef.h>

static struct {
#define MEMBER(name, parameters) rb_cu_result(*name) parameters;
	RB_CUDA_FUNCTIONS(MEMBER)
} cu;

const char *rb_cuda_bind(void *library) {
#define BIND(name, parameters) \
	cu.name = dlsym(library, #name); \
	if (!cu.name) \
		return #name;
	RB_CUDA_FUNCTIONS(BIND)
	return NULL;
}

// Programs that use the runtime API work in a device's primary context.
static rb_cu_context first_active_primary(void) {
	int count = 0;
	cu.cuDeviceGetCount(&count);
	for (int i = 0; i < count; i++) {
		rb_cu_device device;
		rb_cu_context context;
		unsigned flags;
		int active = 0;
		if (cu.cuDeviceGet(&device, i) || cu.cuDevicePrimaryCtxGetState(device, &flags, &active) || !active)
			continue;
		if (cu.cuDevicePrimaryCtxRetain(&context, device) == 0) {
			cu.cuDevicePrimaryCtxRelease_v2(device); // the program's own reference keeps it
			return context;
		}
	}
	return NULL;
}

static rb_cu_context context_of(uintptr_t stream) {
	rb_cu_context context = NULL;
	if (stream > RB_CU_LAST_DEFAULT_STREAM)
		return cu.cuStreamGetCtx((rb_cu_stream)stream, &context) ? NULL : context;
	if (cu.cuCtxGetCurrent(&context))
		return NULL;
	return context ? context : first_active_primary();
}

uintptr_t rb_cuda_context(uintptr_t stream) {
	rb_cu_capture_mode mode = RB_CU_CAPTURE_MODE_RELAXED;
	if (cu.cuThreadExchangeStreamCaptureMode(&mode))
		return 0;
	rb_cu_context context = context_of(stream);
	cu.cuThreadExchangeStreamCaptureMode(&mode);
	return (uintptr_t)context;
}

// Returns the result of call, made in the context and in the relaxed capture mode.
#define RETURN_IN(context, call) \
	rb_cu_capture_mode mode = RB_CU_CAPTURE_MODE_RELAXED; \
	int result = cu.cuThreadExchangeStreamCaptureMode(&mode); \
	if (result) \
		return result; \
	result = cu.cuCtxPushCurrent_v2((rb_cu_context)(context)); \
	if (result == 0) { \
		rb_cu_context popped; \
		result = (call); \
		cu.cuCtxPopCurrent_v2(&popped); \
	} \
	cu.cuThreadExchangeStreamCaptureMode(&mode); \
	return result

static int record(rb_cu_stream stream, uintptr_t *recorded) {
	rb_cu_capture capturing = 0;
	int result = cu.cuStreamIsCapturing(stream, &capturing);
	if (result)
		return result;
	if (capturing)
		return RB_CU_CAPTURING; // the event would become part of the program's graph
	rb_cu_event event;
	result = cu.cuEventCreate(&event, 0);
	if (result)
		return result;
	result = cu.cuEventRecord(event, stream);
	if (result)
		cu.cuEventDestroy_v2(event);
	else
		*recorded = (uintptr_t)event;
	return result;
}

// A stream of our own has no work ahead of the event, and holds nobody up.
static int record_alone(uintptr_t *event) {
	rb_cu_stream stream;
	int result = cu.cuStreamCreate(&stream, RB_CU_STREAM_NON_BLOCKING);
	if (result == 0) {
		result = record(stream, event);
		cu.cuStreamDestroy_v2(stream);
	}
	return result;
}

int rb_cuda_record(uintptr_t context, uintptr_t stream, uintptr_t *event) {
	RETURN_IN(context, record((rb_cu_stream)stream, event));
}

int rb_cuda_record_alone(uintptr_t context, uintptr_t *event) { RETURN_IN(context, record_alone(event)); }

int rb_cuda_query(uintptr_t context, uintptr_t event) { RETURN_IN(context, cu.cuEventQuery((rb_cu_event)event)); }

int rb_cuda_elapsed(uintptr_t context, uintptr_t from, uintptr_t to, float *ms) {
	RETURN_IN(context, cu.cuEventElapsedTime(ms, (rb_cu_event)from, (rb_cu_event)to));
}

int rb_cuda_destroy(uintptr_t context, uintptr_t event) { RETURN_IN(context, cu.cuEventDestroy_v2((rb_cu_event)event)); }

int rb_cuda_profile(uintptr_t context, bool on) { RETURN_IN(context, on ? cu.cuProfilerStart() : cu.cuProfilerStop()); }
