//go:build cgo && linux && (amd64 || arm64)

// The handshake with an NVTX tool.

#include "client.h"

#include <dlfcn.h>
#include <string.h>

enum { MOST_SLOTS = 16 };

rb_nvtx_slot rb_nvtx_core[RB_NVTX_CORE_SLOTS], rb_nvtx_core2[RB_NVTX_CORE2_SLOTS];
intptr_t rb_nvtx_payloads[RB_NVTX_EXTENSION_SLOTS], rb_nvtx_counters[RB_NVTX_EXTENSION_SLOTS];

// A tool may insist on the modules that we never call, so they are offered too.
static rb_nvtx_slot unused[MOST_SLOTS];

static struct {
	rb_nvtx_slot *slots;
	unsigned size;
	rb_nvtx_slot *table[MOST_SLOTS + 1]; // the first and the last stay NULL
} modules[] = {
	[RB_NVTX_CORE] = {rb_nvtx_core, RB_NVTX_CORE_SLOTS, {0}},
	[RB_NVTX_CUDA] = {unused, RB_NVTX_CUDA_SLOTS, {0}},
	[RB_NVTX_OPENCL] = {unused, RB_NVTX_OPENCL_SLOTS, {0}},
	[RB_NVTX_CUDART] = {unused, RB_NVTX_CUDART_SLOTS, {0}},
	[RB_NVTX_CORE2] = {rb_nvtx_core2, RB_NVTX_CORE2_SLOTS, {0}},
	[RB_NVTX_SYNC] = {unused, RB_NVTX_SYNC_SLOTS, {0}},
};

static int get_table(int id, rb_nvtx_slot ***table, unsigned *size) {
	if (id < RB_NVTX_CORE || id > RB_NVTX_SYNC)
		return 0;
	for (unsigned i = 1; i < modules[id].size; i++)
		modules[id].table[i] = &modules[id].slots[i];
	if (table)
		*table = modules[id].table;
	if (size)
		*size = modules[id].size;
	return 1;
}

static void ignore_version(uint32_t version) { (void)version; }

static const void *get_export(uint32_t id) {
	static const struct rb_nvtx_callbacks callbacks = {sizeof callbacks, get_table};
	static const struct rb_nvtx_version version = {sizeof version, RB_NVTX_VERSION, 0, ignore_version};
	switch (id) {
	case RB_NVTX_EXPORT_CALLBACKS:
		return &callbacks;
	case RB_NVTX_EXPORT_VERSION:
		return &version;
	default:
		return NULL;
	}
}

typedef int (*init_extension_fn)(struct rb_nvtx_module *);

// Lets the tool fill an extension's slots, which stay empty if it refuses.
static void offer_extension(init_extension_fn init, uint16_t id, uint16_t compat, intptr_t *slots, const void *info) {
	struct rb_nvtx_segment segment = {0, RB_NVTX_EXTENSION_SLOTS, slots};
	struct rb_nvtx_module module = {RB_NVTX_VERSION, sizeof module, id, compat, 1, &segment, NULL, info};
	if (!init(&module))
		memset(slots, 0, RB_NVTX_EXTENSION_SLOTS * sizeof *slots);
}

const char *rb_nvtx_load(void *library) {
	int (*init)(rb_nvtx_get_export) = dlsym(library, "InitializeInjectionNvtx2");
	if (!init)
		return "it is not an NVTX tool: it has no InitializeInjectionNvtx2";
	if (!init(get_export))
		return "its InitializeInjectionNvtx2 declined";
	if (!rb_nvtx_core2[RB_NVTX_PUSH] || !rb_nvtx_core2[RB_NVTX_POP])
		return "it lacks nvtxDomainRangePushEx or nvtxDomainRangePop";

	init_extension_fn init_extension = dlsym(library, "InitializeInjectionNvtxExtension");
	if (init_extension) {
		static const struct rb_nvtx_type types[RB_NVTX_TYPE_COUNT] = RB_NVTX_TYPES;
		offer_extension(init_extension, RB_NVTX_PAYLOADS, RB_NVTX_PAYLOADS_COMPAT, rb_nvtx_payloads, types);
		offer_extension(init_extension, RB_NVTX_COUNTERS, RB_NVTX_COUNTERS_COMPAT, rb_nvtx_counters, NULL);
	}
	return NULL;
}
