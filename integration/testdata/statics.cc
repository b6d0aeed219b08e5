// A C++ library whose calls read static state, as most compute libraries' do.
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <numeric>
#include <vector>

namespace {

struct Table {
	// Large enough that freeing it unmaps it.
	std::unique_ptr<std::vector<long>> cells = std::make_unique<std::vector<long>>(1 << 17, 1);

	long sum() const { return std::accumulate(cells->begin(), cells->end(), 0L); }

	~Table() {
		std::fputs("a static was destroyed\n", stderr);
		cells.reset();
		usleep(200 * 1000); // the rest of a large library's destructors
	}
};

Table built_at_load;

} // namespace

extern "C" long statics_sum() {
	static Table built_at_first_call;
	return built_at_load.sum() + built_at_first_call.sum();
}
