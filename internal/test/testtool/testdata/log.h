// The log that the recording tools share. A line is: call, thread, nanoseconds,
// id, domain, name, detail. Like a real collector's, the file is buffered.
// With NO_EVENTS it holds only the names and domains that were registered.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static FILE *log_file;

static void open_log(const char *variable) {
	if (!log_file) {
		log_file = fopen(getenv(variable), "a");
		setvbuf(log_file, malloc(1 << 20), _IOFBF, 1 << 20);
	}
}

static uint64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000ull + t.tv_nsec;
}

static void put_text(const char *s) {
	putc_unlocked('\t', log_file);
	for (; s && *s; s++)
		if (*s == '%' || (unsigned char)*s < ' ')
			fprintf(log_file, "%%%02X", *s);
		else
			putc_unlocked(*s, log_file);
}

static void log_at(uint64_t ns, const char *call, uint64_t id, const char *domain, const char *name, const char *detail) {
#ifdef NO_EVENTS
	if (strcmp(call, "string") != 0 && strcmp(call, "domain") != 0)
		return;
#endif
	flockfile(log_file);
	fprintf(log_file, "%s\t%ld\t%lu\t%lu", call, syscall(SYS_gettid), ns, id);
	put_text(domain);
	put_text(name);
	put_text(detail);
	putc_unlocked('\n', log_file);
	funlockfile(log_file);
}

#define log_call(...) log_at(now(), __VA_ARGS__)
