// Makes 20 steps, each a parallel loop in which TBB's workers take part.
#define TBB_USE_PROFILING_TOOLS 1
#include <atomic>
#include <nvtx3/nvToolsExt.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <unistd.h>

int main() {
	tbb::global_control threads(tbb::global_control::max_allowed_parallelism, 4);
	tbb::task_arena arena(4);
	for (int step = 0; step < 20; step++) {
		std::atomic<bool> shared(false);
		nvtxRangePushA("step");
		arena.execute([&] {
			tbb::parallel_for(0, 100, [&](int) {
				nvtxRangePushA("item");
				if (gettid() != getpid())
					shared = true;
				while (!shared)
					usleep(100);
				nvtxRangePop();
			});
		});
		nvtxRangePop();
	}
}
