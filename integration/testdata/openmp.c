// Runs OpenMP loops inside an ITT task that has metadata of its own.
#include <ittnotify.h>
#include <unistd.h>

int main(void) {
	__itt_domain *domain = __itt_domain_create("user");
	__itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create("task"));
#pragma omp parallel for num_threads(2) schedule(dynamic)
	for (int i = 0; i < 10; i++)
		usleep(100);
	__itt_metadata_str_add(domain, __itt_null, __itt_string_handle_create("own"), "yes", 0);
	__itt_task_end(domain);
}
