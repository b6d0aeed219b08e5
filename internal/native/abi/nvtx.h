// What an NVTX tool and its client expect of each other, on 64-bit Linux. An integration
// test holds every layout and number here against NVIDIA's headers.
#ifndef RB_NVTX_ABI_H
#define RB_NVTX_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { RB_NVTX_VERSION = 3 };

// Loading: the tool asks for these tables, and writes its functions into slots.

enum { RB_NVTX_EXPORT_CALLBACKS = 1, RB_NVTX_EXPORT_VERSION = 3 };

typedef void (*rb_nvtx_slot)(void);
typedef const void *(*rb_nvtx_get_export)(uint32_t id);

struct rb_nvtx_callbacks {
	size_t size;
	int (*get_table)(int module, rb_nvtx_slot ***table, unsigned *size);
};

struct rb_nvtx_version {
	size_t size;
	uint32_t version, reserved;
	void (*set_tool_version)(uint32_t version);
};

enum {
	RB_NVTX_CORE = 1, RB_NVTX_CORE_SLOTS = 16,
	RB_NVTX_CUDA = 2, RB_NVTX_CUDA_SLOTS = 9,
	RB_NVTX_OPENCL = 3, RB_NVTX_OPENCL_SLOTS = 15,
	RB_NVTX_CUDART = 4, RB_NVTX_CUDART_SLOTS = 7,
	RB_NVTX_CORE2 = 5, RB_NVTX_CORE2_SLOTS = 16,
	RB_NVTX_SYNC = 6, RB_NVTX_SYNC_SLOTS = 7,
};

enum { // in RB_NVTX_CORE, whose events are in the default domain
	RB_NVTX_MARK_EVENT = 1, RB_NVTX_MARK_TEXT = 2, RB_NVTX_MARK_WIDE = 3,
	RB_NVTX_START_EVENT = 4, RB_NVTX_START_TEXT = 5, RB_NVTX_START_WIDE = 6, RB_NVTX_END_DEFAULT = 7,
	RB_NVTX_PUSH_EVENT = 8, RB_NVTX_PUSH_TEXT = 9, RB_NVTX_PUSH_WIDE = 10, RB_NVTX_POP_DEFAULT = 11,
	RB_NVTX_NAME_THREAD = 14, RB_NVTX_NAME_THREAD_WIDE = 15,
};

enum { // in RB_NVTX_CORE2
	RB_NVTX_MARK = 1,
	RB_NVTX_START = 2,
	RB_NVTX_END = 3,
	RB_NVTX_PUSH = 4,
	RB_NVTX_POP = 5,
	RB_NVTX_REGISTER_STRING = 10,
	RB_NVTX_REGISTER_WIDE = 11,
	RB_NVTX_CREATE_DOMAIN = 12,
	RB_NVTX_CREATE_DOMAIN_WIDE = 13,
	RB_NVTX_DESTROY_DOMAIN = 14,
};

// Events.

enum { RB_NVTX_COLOR_ARGB = 1, RB_NVTX_MESSAGE_TEXT = 1, RB_NVTX_MESSAGE_WIDE = 2, RB_NVTX_MESSAGE_REGISTERED = 3 };
enum { RB_NVTX_NO_DEPTH = -2 }; // what a push or a pop returns if the tool does not count them
enum {
	RB_NVTX_PAYLOAD_U64 = 1, RB_NVTX_PAYLOAD_I64 = 2, RB_NVTX_PAYLOAD_DOUBLE = 3,
	RB_NVTX_PAYLOAD_U32 = 4, RB_NVTX_PAYLOAD_I32 = 5, RB_NVTX_PAYLOAD_FLOAT = 6,
};
#define RB_NVTX_PAYLOAD_EXTENDED ((int32_t)0xDFBD0009)

struct rb_nvtx_attributes {
	uint16_t version, size;
	uint32_t category;
	int32_t color_type;
	uint32_t color;
	int32_t payload_type, payload_count;
	uint64_t payload;
	int32_t message_type;
	const void *message;
};

typedef void (*rb_nvtx_mark_fn)(void *domain, const struct rb_nvtx_attributes *);
typedef uint64_t (*rb_nvtx_start_fn)(void *domain, const struct rb_nvtx_attributes *);
typedef void (*rb_nvtx_end_fn)(void *domain, uint64_t id);
typedef int (*rb_nvtx_push_fn)(void *domain, const struct rb_nvtx_attributes *);
typedef int (*rb_nvtx_pop_fn)(void *domain);
typedef void *(*rb_nvtx_register_string_fn)(void *domain, const char *);
typedef void *(*rb_nvtx_create_domain_fn)(const char *);
typedef void (*rb_nvtx_name_thread_fn)(uint32_t tid, const char *);

// Extensions: the client offers a module, and the tool fills the slots it has.

enum {
	RB_NVTX_EXTENSION_SLOTS = 63,
	RB_NVTX_SLOT_STATES = 5, // values below this are states, not functions
	RB_NVTX_PAYLOADS = 2, RB_NVTX_PAYLOADS_COMPAT = 0x0104, RB_NVTX_REGISTER_SCHEMA = 0,
	RB_NVTX_MARK_PAYLOAD = 2, RB_NVTX_PUSH_PAYLOAD = 3, RB_NVTX_POP_PAYLOAD = 4, RB_NVTX_START_PAYLOAD = 5, RB_NVTX_END_PAYLOAD = 6,
	RB_NVTX_SUBMIT_EVENT = 16, RB_NVTX_SUBMIT_EVENTS = 17,
	RB_NVTX_COUNTERS = 4, RB_NVTX_COUNTERS_COMPAT = 0x0102, RB_NVTX_REGISTER_COUNTER = 0, RB_NVTX_SAMPLE_INT64 = 1,
	RB_NVTX_SUBMIT_SAMPLES = 5,
	RB_NVTX_MEMORY = 1,
};

#define RB_NVTX_PAYLOADS_OLDEST 0x0103 // that the shim takes; NCCL asks for it

struct rb_nvtx_segment {
	size_t id, slot_count;
	intptr_t *slots;
};

struct rb_nvtx_module {
	uint16_t version, size, id, compat;
	size_t segment_count;
	struct rb_nvtx_segment *segments;
	intptr_t (*get_export)(uint32_t id);
	const void *info;
};

struct rb_nvtx_type {
	uint16_t size, align;
};

#define RB_NVTX_TYPE(t) {sizeof(t), _Alignof(t)}
#define RB_NVTX_TWICE(t) RB_NVTX_TYPE(t), RB_NVTX_TYPE(t) // signed, unsigned
enum { RB_NVTX_TYPE_COUNT = 28, RB_NVTX_TYPE_UINT8 = 12, RB_NVTX_TYPE_INT64 = 17, RB_NVTX_TYPE_STRING = 75 };
enum { RB_NVTX_TYPE_CATEGORY = 68, RB_NVTX_TYPE_COLOR = 69, RB_NVTX_TYPE_UTF8 = 76, RB_NVTX_TYPE_REGISTERED = 80 };

// The payload module's info. Without it Nsight takes the calls and writes no
// report. The first entry describes the table; the 8-bit character is absent.
#define RB_NVTX_TYPES { \
	{RB_NVTX_TYPE_COUNT, sizeof(struct rb_nvtx_type)}, \
	RB_NVTX_TWICE(char), RB_NVTX_TWICE(short), RB_NVTX_TWICE(int), RB_NVTX_TWICE(long), RB_NVTX_TWICE(long long), \
	RB_NVTX_TWICE(int8_t), RB_NVTX_TWICE(int16_t), RB_NVTX_TWICE(int32_t), RB_NVTX_TWICE(int64_t), \
	RB_NVTX_TYPE(float), RB_NVTX_TYPE(double), RB_NVTX_TYPE(long double), RB_NVTX_TYPE(size_t), RB_NVTX_TYPE(void *), \
	RB_NVTX_TYPE(wchar_t), {0, 0}, RB_NVTX_TYPE(uint16_t), RB_NVTX_TYPE(uint32_t) }

struct rb_nvtx_payload {
	uint64_t schema;
	size_t size;
	const void *data;
};

enum { // a field's flags
	RB_NVTX_FIELD_POINTER = 1 << 1, RB_NVTX_FIELD_INDIRECT = 3 << 2,
	RB_NVTX_FIELD_ARRAY = 7 << 4, RB_NVTX_FIELD_VARIES = 2 << 4, // the mask, and text that ends in NUL
	RB_NVTX_FIELD_ROLE = 3 << 10, RB_NVTX_FIELD_MESSAGE = 1 << 10,
};

struct rb_nvtx_field {
	uint64_t flags, type;
	const char *name, *description;
	uint64_t length, offset;
	const void *semantics, *reserved;
};

enum {
	RB_NVTX_SCHEMA_STATIC = 1,
	RB_NVTX_HAS_NAME = 1 << 1, RB_NVTX_HAS_TYPE = 1 << 2, RB_NVTX_HAS_FIELDS = 1 << 4,
	RB_NVTX_HAS_FIELD_COUNT = 1 << 5, RB_NVTX_HAS_SIZE = 1 << 6, RB_NVTX_HAS_PACK = 1 << 7, RB_NVTX_HAS_ID = 1 << 8,
};
#define RB_NVTX_FIRST_TOOL_SCHEMA (1ull << 32) // the ids below are the client's to choose

struct rb_nvtx_schema {
	uint64_t has;
	const char *name;
	uint64_t type, flags;
	const struct rb_nvtx_field *fields;
	size_t field_count, size, pack;
	uint64_t id;
	void *extension;
};

struct rb_nvtx_counter {
	size_t size;
	uint64_t schema;
	const char *name, *description;
	uint64_t scope;
	const void *semantics;
	uint64_t id;
};

typedef uint64_t (*rb_nvtx_register_schema_fn)(void *domain, const struct rb_nvtx_schema *);
typedef uint64_t (*rb_nvtx_register_counter_fn)(void *domain, const struct rb_nvtx_counter *);
typedef void (*rb_nvtx_sample_fn)(void *domain, uint64_t counter, int64_t value);

#endif
