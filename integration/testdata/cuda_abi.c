// Holds internal/native/cuda/abi.h against NVIDIA's header, and against the stub driver
// that is its argument.
#include "check.h"

#include <cuda.h>
#include <cudaProfiler.h>
#include <dlfcn.h>

#define RB_CUDA_REAL_TYPES
typedef CUresult rb_cu_result;
typedef CUdevice rb_cu_device;
typedef CUstreamCaptureStatus rb_cu_capture;
typedef CUstreamCaptureMode rb_cu_capture_mode;
typedef CUcontext rb_cu_context;
typedef CUstream rb_cu_stream;
typedef CUevent rb_cu_event;
#include "internal/native/cuda/abi.h"

SAME(sizeof(rb_cu_result), sizeof(int));
SAME(sizeof(rb_cu_device), sizeof(int));
SAME(sizeof(rb_cu_capture), sizeof(int));
SAME(sizeof(rb_cu_capture_mode), sizeof(int));
SAME(sizeof(rb_cu_context) + sizeof(rb_cu_stream) + sizeof(rb_cu_event), 3 * sizeof(void *));
SAME(0, CUDA_SUCCESS);
SAME(0, CU_STREAM_CAPTURE_STATUS_NONE);
SAME(0, CU_EVENT_DEFAULT);
SAME(RB_CU_NOT_READY, CUDA_ERROR_NOT_READY);
SAME(RB_CU_CAPTURING, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
SAME(RB_CU_BLOCKED_BY_CAPTURE, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
SAME(RB_CU_CAPTURE_MODE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(RB_CU_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);

int main(int argc, char **argv) {
	void *driver = dlopen(argv[argc - 1], RTLD_LAZY);
	CHECK(driver && dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) == driver);
	CHECK((size_t)CU_STREAM_PER_THREAD == RB_CU_LAST_DEFAULT_STREAM && CU_STREAM_LEGACY < CU_STREAM_PER_THREAD);
#define CHECK_FUNCTION(name, parameters) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(&name), rb_cu_result(*) parameters), #name); \
	CHECK(dlsym(driver, #name));
	RB_CUDA_FUNCTIONS(CHECK_FUNCTION)
}
