//go:build cgo

// Stands for a C library with NVTX ranges of its own. It knows nothing of rangebridge.
#include <time.h>

#ifdef WITH_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name)
#define nvtxRangePop()
#endif

double score(long stall_ms) {
	nvtxRangePushA("forward");

	nvtxRangePushA("load weights");
	struct timespec left = {stall_ms / 1000, stall_ms % 1000 * 1000000};
	while (stall_ms > 0 && nanosleep(&left, &left) != 0) {
	}
	nvtxRangePop();

	nvtxRangePushA("dense");
	double sum = 0;
	for (int i = 1; i <= 10000; i++)
		sum += 1.0 / i;
	nvtxRangePop();

	nvtxRangePop();
	return sum;
}
