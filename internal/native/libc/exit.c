//go:build cgo && linux && (amd64 || arm64)

// Does for the tools' libraries, and no others, what the C library's exit does for all.

#define _GNU_SOURCE
#include "exit.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// From the C++ ABI: runs, newest first, the exit handlers and static destructors that
// one library registered.
extern void __cxa_finalize(void *dso_handle);

struct tool {
	struct link_map *map;
	struct tool *next;
};

static struct tool *tools;

static struct {
	int code;
	pthread_t thread;
	struct timespec patience;
} leaving;

void rb_exit_add_tool(const char *path) {
	struct link_map *map;
	void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return;
	for (struct tool *t = tools; t; t = t->next) {
		if (t->map == map) return;
	}
	struct tool *t = malloc(sizeof *t);
	if (!t) return;
	*t = (struct tool){map, tools};
	tools = t;
}

struct segments {
	const struct link_map *map;
	const ElfW(Phdr) *list;
	int count;
};

static int find_segments(struct dl_phdr_info *info, size_t size, void *result) {
	(void)size;
	struct segments *s = result;
	if (info->dlpi_addr != s->map->l_addr) return 0;
	s->list = info->dlpi_phdr;
	s->count = info->dlpi_phnum;
	return 1;
}

// A library registers its handlers under its __dso_handle. That symbol is hidden, but it is
// a word of initialised data that holds its own address. No handler is registered under any
// other such word, so finalising one does nothing.
__attribute__((no_sanitize("address", "thread")))
static void run_exit_handlers(const struct link_map *map) {
	struct segments segments = {.map = map};
	dl_iterate_phdr(find_segments, &segments);
	for (int i = 0; i < segments.count; i++) {
		const ElfW(Phdr) *s = &segments.list[i];
		if (s->p_type != PT_LOAD || !(s->p_flags & PF_W)) continue;
		const uintptr_t word = sizeof(uintptr_t), start = map->l_addr + s->p_vaddr;
		for (uintptr_t at = (start + word - 1) / word * word; at + word <= start + s->p_filesz; at += word) {
			if (*(volatile uintptr_t *)at == at) __cxa_finalize((void *)at);
		}
	}
}

// Runs the functions marked as destructors, in the dynamic linker's order.
static void run_destructors(const struct link_map *map) {
	typedef void (*destructor)(void);
	destructor *array = NULL, last = NULL;
	size_t count = 0;
	for (const ElfW(Dyn) *d = map->l_ld; d->d_tag != DT_NULL; d++) {
		if (d->d_tag == DT_FINI_ARRAY) array = (destructor *)(map->l_addr + d->d_un.d_ptr);
		if (d->d_tag == DT_FINI_ARRAYSZ) count = d->d_un.d_val / sizeof *array;
		if (d->d_tag == DT_FINI) last = (destructor)(map->l_addr + d->d_un.d_ptr);
	}
	while (array && count > 0) array[--count]();
	if (last) last();
}

// Other libraries' threads go on calling a tool while it frees its state. One that faults
// waits here for the tool to finish. If the tool itself faults, there is nothing to wait for.
static void on_fault(int number) {
	(void)number;
	if (pthread_equal(pthread_self(), leaving.thread)) {
		static const char text[] = "rangebridge: a tool crashed in its exit handlers, and may have lost its last events\n";
		(void)!write(STDERR_FILENO, text, sizeof text - 1);
	} else {
		struct timespec left = leaving.patience;
		while (nanosleep(&left, &left) != 0) continue;
	}
	_exit(leaving.code);
}

static void catch_faults(void) {
	static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
	struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_ONSTACK};
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigaction(faults[i], &action, NULL);
}

void rb_exit(int code, int64_t patience_ns) {
	leaving.code = code;
	leaving.thread = pthread_self();
	leaving.patience = (struct timespec){patience_ns / 1000000000, patience_ns % 1000000000};
	catch_faults();
	for (struct tool *t = tools; t; t = t->next) run_exit_handlers(t->map);
	for (struct tool *t = tools; t; t = t->next) run_destructors(t->map);
	fflush(NULL);
	_exit(code);
}
