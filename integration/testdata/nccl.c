// Asks NCCL for a communicator, which fails with no GPU, and then makes a range of its own.
#include <nvtx3/nvToolsExt.h>

// NCCL's header needs all of CUDA's.
int ncclCommInitAll(void **communicators, int count, const int *devices);

int main(void) {
	void *communicator;
	ncclCommInitAll(&communicator, 1, NULL);
	nvtxRangePushA("afterwards");
	nvtxRangePop();
}
