// The calls of "scenario sequence", made through Intel's own client.
#define INTEL_ITTNOTIFY_API_PRIVATE // for the overlapped _ex calls
#include <ittnotify.h>
#include <stdint.h>
#include <time.h>

#define IDS(span, parent) \
	"trace_id=01000000000000000000000000000000 span_id=" span "00000000000000 parent_span_id=" parent "00000000000000 " \
	"sampled=1 own_span=1 rangebridge=1"

static uint64_t micros(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000ull + t.tv_nsec / 1000;
}

static void describe_clock(__itt_clock_info *info, void *unused) { *info = (__itt_clock_info){1000000, micros()}; }

int main(void) {
	__itt_resume();
	__itt_thread_set_name("main");
	__itt_domain *own = __itt_domain_create("rangebridge"), *lib = __itt_domain_create("lib");
	__itt_string_handle *format = __itt_string_handle_create("%s");

	__itt_task_begin(own, __itt_null, __itt_null, __itt_string_handle_create("plain 100%"));
	__itt_task_begin(lib, __itt_null, __itt_null, __itt_string_handle_create("guarded"));
	__itt_formatted_metadata_add(lib, format, IDS("01", "00"));
	__itt_task_begin(own, __itt_null, __itt_null, __itt_string_handle_create("mark"));
	__itt_task_end(own);
	int64_t value = -7;
	__itt_counter_set_value(__itt_counter_create_typed("queue", "rangebridge", __itt_metadata_s64), &value);
	__itt_task_end(lib);
	__itt_task_end(own);

	__itt_clock_domain *clock = __itt_clock_domain_create(describe_clock, NULL);
	__itt_id id = __itt_id_make(&value, 1);
	__itt_id_create_ex(lib, clock, micros(), id);
	__itt_task_begin_overlapped_ex(lib, clock, micros(), id, __itt_null, __itt_string_handle_create("ordinary"));
	__itt_formatted_metadata_add_overlapped(lib, id, format, IDS("02", "01"));
	__itt_task_end_overlapped_ex(lib, clock, micros(), id);
	__itt_id_destroy_ex(lib, clock, micros(), id);
	__itt_pause();
}
