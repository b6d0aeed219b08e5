//go:build cgo && linux && (amd64 || arm64)

// Events for a loaded NVTX tool. Any slot may be empty, and the tool may empty one at
// any time, so each call reads its slot once and tests what it read.

#include "client.h"

#include <endian.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct domain {
	void *handle;
	uint64_t span_schema, link_schema; // 0 if the tool refused
};

struct counter {
	void *domain;
	uint64_t id;
};

typedef char text_buffer[RB_NVTX_MAX_TEXT + 1];

#define FIELD(member) .name = #member, .offset = offsetof(struct rb_ids_payload, member)
#define TEXT(member) {FIELD(member), .type = RB_NVTX_TYPE_STRING, .length = sizeof(((struct rb_ids_payload *)0)->member)}
#define NUMBER(member) {FIELD(member), .type = RB_NVTX_TYPE_UINT8}
static struct rb_nvtx_field fields[] = {
	TEXT(trace_id), TEXT(span_id), TEXT(parent_span_id), NUMBER(sampled), NUMBER(own_span), NUMBER(rangebridge),
	TEXT(link_trace_id), TEXT(link_span_id),
};

// The payload of an event with no link stops before the last two fields.
enum {
	LINK_FIELDS = sizeof fields / sizeof *fields,
	SPAN_FIELDS = LINK_FIELDS - 2,
	LINK_SIZE = sizeof(struct rb_ids_payload),
	SPAN_SIZE = offsetof(struct rb_ids_payload, link_trace_id),
};

static rb_nvtx_slot read_slot(rb_nvtx_slot *slot) { return __atomic_load_n(slot, __ATOMIC_ACQUIRE); }

static intptr_t read_extension_slot(intptr_t *slot) {
	intptr_t value = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
	return (uintptr_t)value < RB_NVTX_SLOT_STATES ? 0 : value;
}

static const char *terminate(text_buffer buffer, const char *text, size_t length) {
	snprintf(buffer, sizeof(text_buffer), "%.*s", (int)length, text);
	return buffer;
}

static void *handle_of(uintptr_t domain) { return ((struct domain *)domain)->handle; }

static uint64_t register_schema(void *domain, const char *name, size_t count, size_t size) {
	rb_nvtx_register_schema_fn add = (rb_nvtx_register_schema_fn)read_extension_slot(&rb_nvtx_payloads[RB_NVTX_REGISTER_SCHEMA]);
	struct rb_nvtx_schema schema = {
		.has = RB_NVTX_HAS_NAME | RB_NVTX_HAS_TYPE | RB_NVTX_HAS_FIELDS | RB_NVTX_HAS_FIELD_COUNT | RB_NVTX_HAS_SIZE,
		.name = name,
		.type = RB_NVTX_SCHEMA_STATIC,
		.fields = fields,
		.field_count = count,
		.size = size,
	};
	return add ? add(domain, &schema) : 0;
}

uintptr_t rb_nvtx_new_domain(const char *name, size_t length) {
	static struct domain fallback; // the default domain, with no schemas
	struct domain *d = calloc(1, sizeof *d);
	if (!d)
		return (uintptr_t)&fallback;
	if (length == 0)
		return (uintptr_t)d; // the plain API's, whose events have no ids
	text_buffer buffer;
	rb_nvtx_create_domain_fn create = (rb_nvtx_create_domain_fn)read_slot(&rb_nvtx_core2[RB_NVTX_CREATE_DOMAIN]);
	if (create)
		d->handle = create(terminate(buffer, name, length));
	d->span_schema = register_schema(d->handle, "span", SPAN_FIELDS, SPAN_SIZE);
	d->link_schema = register_schema(d->handle, "link", LINK_FIELDS, LINK_SIZE);
	return (uintptr_t)d;
}

uintptr_t rb_nvtx_new_name(uintptr_t domain, const char *text, size_t length) {
	text_buffer buffer;
	rb_nvtx_register_string_fn add = (rb_nvtx_register_string_fn)read_slot(&rb_nvtx_core2[RB_NVTX_REGISTER_STRING]);
	return add ? (uintptr_t)add(handle_of(domain), terminate(buffer, text, length)) : 0;
}

uintptr_t rb_nvtx_new_counter(uintptr_t domain, const char *name, size_t length) {
	rb_nvtx_register_counter_fn add = (rb_nvtx_register_counter_fn)read_extension_slot(&rb_nvtx_counters[RB_NVTX_REGISTER_COUNTER]);
	struct counter *c = add ? malloc(sizeof *c) : NULL;
	if (!c)
		return 0;
	text_buffer buffer;
	struct rb_nvtx_counter counter = {
		.size = sizeof counter,
		.schema = RB_NVTX_TYPE_INT64,
		.name = terminate(buffer, name, length),
	};
	c->domain = handle_of(domain);
	c->id = add(c->domain, &counter);
	return (uintptr_t)c;
}

static uint64_t span_number(const struct rb_ids *ids) {
	uint64_t big_endian;
	memcpy(&big_endian, ids->span_and_parent, sizeof big_endian);
	return be64toh(big_endian);
}

struct rb_nvtx_outcome rb_nvtx_emit(int slot, uintptr_t domain, uintptr_t name, const char *text, size_t length,
	uint32_t color, uint32_t category, const struct rb_ids *ids, const struct rb_ids *link, bool sendable) {
	rb_nvtx_slot call = read_slot(&rb_nvtx_core2[slot]);
	struct rb_nvtx_outcome outcome = {.sent = call != NULL};
	if (!call)
		return outcome;
	const struct domain *d = (const struct domain *)domain;
	text_buffer buffer;
	struct rb_nvtx_attributes a = {
		.version = RB_NVTX_VERSION,
		.size = sizeof a,
		.category = category,
		.color_type = color ? RB_NVTX_COLOR_ARGB : 0,
		.color = color,
		.message_type = name ? RB_NVTX_MESSAGE_REGISTERED : RB_NVTX_MESSAGE_TEXT,
		.message = name ? (const void *)name : terminate(buffer, text, length),
	};
	// The payload goes in the attributes, as Nsight leaves the *Payload calls empty.
	struct rb_ids_payload bytes;
	struct rb_nvtx_payload payload = {d->span_schema, SPAN_SIZE, &bytes};
	if (link && span_number(link)) {
		payload = (struct rb_nvtx_payload){d->link_schema, LINK_SIZE, &bytes};
		rb_put_link(&bytes, link);
	}
	if (payload.schema) {
		rb_put_ids(&bytes, ids);
		if (sendable && bytes.own_span)
			bytes.own_span = RB_OWN_SPAN_SENDABLE;
		a.payload_type = RB_NVTX_PAYLOAD_EXTENDED;
		a.payload_count = 1;
		a.payload = (uintptr_t)&payload;
	} else if (span_number(ids)) {
		a.payload_type = RB_NVTX_PAYLOAD_U64;
		a.payload = span_number(ids);
		outcome.span_id_only = true;
	}
	switch (slot) {
	case RB_NVTX_START:
		outcome.id = ((rb_nvtx_start_fn)call)(d->handle, &a);
		break;
	case RB_NVTX_PUSH:
		((rb_nvtx_push_fn)call)(d->handle, &a); // Nsight always answers -1
		break;
	default:
		((rb_nvtx_mark_fn)call)(d->handle, &a);
	}
	return outcome;
}

void rb_nvtx_pop(uintptr_t domain) {
	rb_nvtx_pop_fn pop = (rb_nvtx_pop_fn)read_slot(&rb_nvtx_core2[RB_NVTX_POP]);
	if (pop)
		pop(handle_of(domain));
}

void rb_nvtx_end(uintptr_t domain, uint64_t id) {
	rb_nvtx_end_fn end = (rb_nvtx_end_fn)read_slot(&rb_nvtx_core2[RB_NVTX_END]);
	if (end)
		end(handle_of(domain), id);
}

void rb_nvtx_count(uintptr_t counter, int64_t value) {
	const struct counter *c = (const struct counter *)counter;
	rb_nvtx_sample_fn sample = (rb_nvtx_sample_fn)read_extension_slot(&rb_nvtx_counters[RB_NVTX_SAMPLE_INT64]);
	if (c && sample)
		sample(c->domain, c->id, value);
}

void rb_nvtx_name_thread(const char *name, size_t length) {
	text_buffer buffer;
	rb_nvtx_name_thread_fn set = (rb_nvtx_name_thread_fn)read_slot(&rb_nvtx_core[RB_NVTX_NAME_THREAD]);
	if (set)
		set((uint32_t)syscall(SYS_gettid), terminate(buffer, name, length));
}
