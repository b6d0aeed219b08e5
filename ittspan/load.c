//go:build cgo && linux && (amd64 || arm64)

// The two handshakes with an ITT collector.

#include "client.h"

#include <dlfcn.h>

struct rb_itt_api rb_itt;

static struct rb_itt_function functions[] = {
#define ENTRY(result, name, parameters, group) {"__itt_" #name, (void **)&rb_itt.name, NULL, NULL, group},
	RB_ITT_FUNCTIONS(ENTRY){NULL, NULL, NULL, NULL, 0},
};

static struct rb_itt_global global = {
	.magic = RB_ITT_MAGIC,
	.major = RB_ITT_MAJOR,
	.minor = RB_ITT_MINOR,
	.build = RB_ITT_BUILD,
	.functions = functions,
};

static void let_collector_bind(void *library, void (*init)(struct rb_itt_global *, int)) {
	// Collectors take this mutex, and take it again from calls made under it.
	pthread_mutexattr_t recursive;
	pthread_mutexattr_init(&recursive);
	pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&global.mutex, &recursive);
	pthread_mutexattr_destroy(&recursive);
	global.mutex_ready = 1;
	global.library = library;
	global.state = RB_ITT_STATE_READY;
	init(&global, RB_ITT_GROUP_ALL);
	global.api_ready = 1;
}

const char *rb_itt_load(void *library, int groups) {
	void (*init)(struct rb_itt_global *, int) = dlsym(library, "__itt_api_init");
	if (init) {
		let_collector_bind(library, init);
	} else if (!dlsym(library, "__itt_api_version")) {
		return "it is not an ITT collector: it has neither __itt_api_init nor __itt_api_version";
	} else if (!(groups & RB_ITT_GROUP_STRUCTURE)) {
		return "this kind of collector gets tasks only if INTEL_ITTNOTIFY_GROUPS includes structure or all";
	} else {
		for (struct rb_itt_function *f = functions; f->name; f++)
			if (f->group & groups)
				*f->pointer = dlsym(library, f->name);
	}
	if (!rb_itt.domain_create || !rb_itt.string_handle_create || !rb_itt.task_begin || !rb_itt.task_end)
		return "it lacks one of __itt_domain_create, __itt_string_handle_create, __itt_task_begin and __itt_task_end";
	return NULL;
}
