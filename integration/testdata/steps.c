// Makes steps for "rangebridge run" to judge: an epoch of them, or 200 usual ones and then what its argument says.
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void work(const char *name, int microseconds) {
	nvtxRangePushA(name);
	usleep(microseconds);
	nvtxRangePop();
}

static void step(int load) {
	nvtxRangePushA("step");
	work("load", load);
	work("compute", 500);
	nvtxRangePop();
}

static void await_line(void) {
	printf("%d\n", getpid());
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv) {
	if (strcmp(argv[1], "epoch") == 0) {
		nvtxRangePushA("epoch");
		for (int i = 0; i < 4000; i++) {
			nvtxRangePushA("step");
			work("load", i == 3900 ? 1500000 : 0);
			work("compute", 0);
			nvtxRangePop();
		}
		nvtxRangePop();
		return 0;
	}
	for (int i = 0; i < 200; i++)
		step(500);
	if (strcmp(argv[1], "stall") == 0) {
		step(1500000);
		await_line();
		return 0;
	}
	nvtxRangePushA("step");
	work("load", 500);
	nvtxRangePushA("compute");
	if (strcmp(argv[1], "hang") == 0)
		await_line();
	else if (strcmp(argv[1], "crash") == 0)
		work("kernel", 1500000), raise(SIGSEGV);
	return 0;
}
