// Emits ranges through NVIDIA's and Intel's own clients, for "rangebridge run". Its first
// argument chooses how.
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#define INTEL_ITTNOTIFY_API_PRIVATE // for the overlapped _ex calls
#include <ittnotify.h>
#include <math.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EVENT(...) (&(nvtxEventAttributes_t){.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE, __VA_ARGS__})
#define NAMED(name, ...) EVENT(.messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = name, __VA_ARGS__)
#define TEXT __itt_string_handle_create

static int count;
static __itt_domain *itt;
static nvtxRangeId_t handed_over;
static const __itt_id overlapping = {1, 2, 3};

static double now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

static void on_threads(int threads, void *(*body)(void *)) {
	pthread_t all[threads];
	for (int i = 0; i < threads; i++)
		CHECK(pthread_create(&all[i], NULL, body, NULL) == 0);
	for (int i = 0; i < threads; i++)
		pthread_join(all[i], NULL);
}

static void *end_elsewhere(void *unused) {
	nvtxRangeEnd(handed_over);
	nvtxRangeEnd(handed_over);
	__itt_task_end_overlapped(itt, overlapping);
	nvtxRangePushA("left open");
	return NULL;
}

static void microseconds(__itt_clock_info *info, void *unused) { *info = (__itt_clock_info){1000000, 500}; }

static void every_call(void) {
	nvtxDomainHandle_t a = nvtxDomainCreateA("a"), b = nvtxDomainCreateW(L"bé");
	nvtxRangePop(); // a stray one
	nvtxNameOsThreadW(syscall(SYS_gettid), L"main");
	nvtxRangePushA("all");
	nvtxRangePushW(L"wide é€😀");
	nvtxMarkA("bad \xff\"\n");
	nvtxMarkEx(NAMED("nan", .payloadType = NVTX_PAYLOAD_TYPE_FLOAT, .payload.fValue = NAN));
	nvtxMarkA(NULL);
	nvtxRangePop();
	nvtxDomainRangePushEx(a, EVENT(.messageType = NVTX_MESSAGE_TYPE_REGISTERED, .message.registered = nvtxDomainRegisterStringA(a, "registered")));
	nvtxDomainRangePushEx(b, NAMED("outlasts", .category = 7, .payloadType = NVTX_PAYLOAD_TYPE_INT32, .payload.iValue = -5));
	nvtxDomainRangePop(a);
	nvtxDomainMarkEx(b, NAMED("real", .payloadType = NVTX_PAYLOAD_TYPE_DOUBLE, .payload.dValue = 1.5));
	nvtxDomainRangePop(b);
	handed_over = nvtxRangeStartA("started");

	__itt_task_begin(itt, __itt_null, __itt_null, TEXT("task"));
	__itt_formatted_metadata_add(itt, TEXT("%dx%s"), 3, "100%");
	__itt_metadata_str_add(itt, __itt_null, TEXT("text"), "value and more", 5);
	__itt_metadata_add(itt, __itt_null, TEXT("shape"), __itt_metadata_s16, 2, ((short[]){4, -2}));
	__itt_metadata_add_with_scope(itt, __itt_scope_task, TEXT("bytes"), __itt_metadata_u32, 1, &(unsigned){9});
	__itt_marker(itt, __itt_null, TEXT("marker"), __itt_scope_task);
	__itt_task_begin_overlapped(itt, overlapping, __itt_null, TEXT("overlapped"));
	__itt_formatted_metadata_add_overlapped(itt, overlapping, TEXT("%s"), "its own");
	__itt_pause();
	__itt_task_begin(itt, __itt_null, __itt_null, TEXT("paused"));
	__itt_resume();
	__itt_task_end(itt);
	__itt_clock_domain *clock = __itt_clock_domain_create(microseconds, NULL);
	usleep(3000);
	__itt_task_begin_ex(itt, clock, 600, __itt_null, __itt_null, TEXT("stamped"));
	__itt_task_end_ex(itt, clock, 2600);
	__itt_task_end(itt);
	on_threads(1, end_elsewhere);

	nvtxRangePushA("traceparent=00-000000000000000000000000000000aa-00000000000000a1-01");
	nvtxMarkA("joined by name");
	nvtxRangePop();
	void *shim = dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_NOW);
	void (*enter)(const char *) = dlsym(shim, "rangebridge_enter"), (*leave)(void) = dlsym(shim, "rangebridge_leave");
	enter("00-000000000000000000000000000000bb-00000000000000b1-01");
	enter(NULL);
	nvtxMarkA("joined by call");
	leave();
	leave();
	nvtxRangePop();
}

// Emits 5 ranges and marks for each of count.
static void *mixture(void *unused) {
	for (int i = 0; i < count; i++) {
		errno = EDOM;
		__itt_id id = {(size_t)&id, i, 0};
		nvtxRangePushA("outer");
		nvtxRangeId_t started = nvtxRangeStartA("started");
		__itt_task_begin_overlapped(itt, id, __itt_null, TEXT("overlapped"));
		__itt_task_begin(itt, __itt_null, __itt_null, TEXT("inner"));
		nvtxMarkA("mark");
		__itt_task_end(itt);
		__itt_task_end_overlapped(itt, id);
		nvtxRangeEnd(started);
		nvtxRangePop();
		CHECK(errno == EDOM);
	}
	return NULL;
}

// Each of four children emits a mixture, leaves a range open, and ends in its own way.
// The one that calls exec emits a second mixture.
static void endings(char *self, char *count_text) {
	nvtxRangePushA("parent");
	for (int way = 0; way < 4; way++) {
		if (fork() != 0)
			continue;
		nvtxRangePop(); // the parent's
		mixture(NULL);
		nvtxRangePushA("left open");
		if (way == 0)
			_exit(0);
		if (way == 1)
			execl(self, self, "threads", count_text, "1", NULL);
		if (way == 2)
			raise(SIGKILL);
		exit(0);
	}
	while (wait(NULL) > 0) {
	}
	nvtxRangePop();
}

// Prints what a push and a pop take. Between rounds it rests for as long as it is told.
static void timed(int rounds, int rest_us) {
	nvtxMarkA("loaded");
	for (int round = 0; round < rounds; round++) {
		double began = now();
		for (int i = 0; i < count; i++) {
			nvtxRangePushA("range");
			nvtxRangePop();
		}
		printf("pair %.1f\n", (now() - began) / count);
		usleep(rest_us);
	}
}

int main(int argc, char **argv) {
	itt = __itt_domain_create("itt");
	count = argc > 2 ? atoi(argv[2]) : 0;
	if (strcmp(argv[1], "calls") == 0) {
		every_call();
	} else if (strcmp(argv[1], "threads") == 0) {
		// The clients load the tool on one thread, as their own ways of doing it once are not TSan's.
		nvtxRangePop();
		__itt_resume();
		on_threads(atoi(argv[3]), mixture);
	} else if (strcmp(argv[1], "endings") == 0) {
		nvtxRangePop();
		__itt_resume();
		endings(argv[0], argv[2]);
	} else if (strcmp(argv[1], "timed") == 0) {
		timed(atoi(argv[3]), atoi(argv[4]));
	} else { // a mixture before a line is read, and one after
		nvtxRangePop();
		__itt_resume();
		mixture(NULL);
		puts("ready");
		fflush(stdout);
		getchar();
		mixture(NULL);
		puts("done");
	}
}
