// A library that prints, without flushing, from each place where a tool may write its
// results. NAME is what it calls itself. FAULT_HERE and FAULT_ELSEWHERE make its
// exit handler crash, or crash another thread.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *fault(void *nowhere) {
	*(volatile int *)nowhere = 1;
	return NULL;
}

static void first_handler(void) { printf("%s: first handler\n", NAME); }

static void second_handler(void) {
#if defined FAULT_HERE
	fault(NULL);
#elif defined FAULT_ELSEWHERE
	pthread_t thread;
	pthread_create(&thread, NULL, fault, NULL);
	usleep(100 * 1000);
#endif
	printf("%s: second handler\n", NAME);
}

__attribute__((constructor)) static void load(void) {
	atexit(first_handler);
	atexit(second_handler);
}

__attribute__((destructor)) static void unload(void) { printf("%s: destructor\n", NAME); }

__attribute__((destructor(200))) static void unload_late(void) { printf("%s: late destructor\n", NAME); }
