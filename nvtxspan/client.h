// The calls that Go makes. Handles cross as integers, since a tool's are often
// not addresses. Text comes with a length and no NUL.
#ifndef RB_NVTX_CLIENT_H
#define RB_NVTX_CLIENT_H

#include "../internal/native/abi/nvtx.h"
#include "ids.h"

#include <stdbool.h>

enum { RB_NVTX_MAX_TEXT = 1024 };

// Returns NULL, or what is wrong with the library.
const char *rb_nvtx_load(void *library);

uintptr_t rb_nvtx_new_domain(const char *name, size_t length);
uintptr_t rb_nvtx_new_name(uintptr_t domain, const char *text, size_t length);
uintptr_t rb_nvtx_new_counter(uintptr_t domain, const char *name, size_t length);

struct rb_nvtx_outcome {
	uint64_t id; // of a started range
	bool sent; // the tool got the event, so a range needs its end
	bool span_id_only; // the tool has no schema for the other ids
};

// slot is RB_NVTX_MARK, RB_NVTX_START or RB_NVTX_PUSH. The text is used if name is 0. link may be NULL.
struct rb_nvtx_outcome rb_nvtx_emit(int slot, uintptr_t domain, uintptr_t name, const char *text, size_t length,
	uint32_t color, uint32_t category, const struct rb_ids *ids, const struct rb_ids *link, bool sendable);
void rb_nvtx_pop(uintptr_t domain);
void rb_nvtx_end(uintptr_t domain, uint64_t id);
void rb_nvtx_count(uintptr_t counter, int64_t value);
void rb_nvtx_name_thread(const char *name, size_t length);

// The slots that the tool fills with its functions. Shared with load.c.
extern rb_nvtx_slot rb_nvtx_core[RB_NVTX_CORE_SLOTS], rb_nvtx_core2[RB_NVTX_CORE2_SLOTS];
extern intptr_t rb_nvtx_payloads[RB_NVTX_EXTENSION_SLOTS], rb_nvtx_counters[RB_NVTX_EXTENSION_SLOTS];

#endif
