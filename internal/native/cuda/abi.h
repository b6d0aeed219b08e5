// The part of the CUDA driver that we call. An integration test holds every name,
// signature and number here against NVIDIA's cuda.h and libcuda.so.
#ifndef RB_CUDA_ABI_H
#define RB_CUDA_ABI_H

// The test includes this after cuda.h, with the real types in place of these.
#ifndef RB_CUDA_REAL_TYPES
typedef int rb_cu_result, rb_cu_device, rb_cu_capture, rb_cu_capture_mode;
typedef void *rb_cu_context, *rb_cu_stream, *rb_cu_event;
#endif

enum {
	RB_CU_NOT_READY = 600,
	RB_CU_CAPTURING = 900,
	RB_CU_BLOCKED_BY_CAPTURE = 906,
	RB_CU_CAPTURE_MODE_RELAXED = 2,
	RB_CU_STREAM_NON_BLOCKING = 1,
	RB_CU_LAST_DEFAULT_STREAM = 2, // 0 to 2 name the current context's own streams
};

#define RB_CUDA_FUNCTIONS(F) \
	F(cuCtxGetCurrent, (rb_cu_context *)) \
	F(cuCtxPushCurrent_v2, (rb_cu_context)) \
	F(cuCtxPopCurrent_v2, (rb_cu_context *)) \
	F(cuDeviceGetCount, (int *)) \
	F(cuDeviceGet, (rb_cu_device *, int)) \
	F(cuDevicePrimaryCtxGetState, (rb_cu_device, unsigned *flags, int *active)) \
	F(cuDevicePrimaryCtxRetain, (rb_cu_context *, rb_cu_device)) \
	F(cuDevicePrimaryCtxRelease_v2, (rb_cu_device)) \
	F(cuThreadExchangeStreamCaptureMode, (rb_cu_capture_mode *)) \
	F(cuStreamGetCtx, (rb_cu_stream, rb_cu_context *)) \
	F(cuStreamIsCapturing, (rb_cu_stream, rb_cu_capture *)) \
	F(cuStreamCreate, (rb_cu_stream *, unsigned flags)) \
	F(cuStreamDestroy_v2, (rb_cu_stream)) \
	F(cuEventCreate, (rb_cu_event *, unsigned flags)) \
	F(cuEventRecord, (rb_cu_event, rb_cu_stream)) \
	F(cuEventQuery, (rb_cu_event)) \
	F(cuEventElapsedTime, (float *ms, rb_cu_event from, rb_cu_event to)) \
	F(cuEventDestroy_v2, (rb_cu_event)) \
	F(cuProfilerStart, (void)) \
	F(cuProfilerStop, (void))

#endif
