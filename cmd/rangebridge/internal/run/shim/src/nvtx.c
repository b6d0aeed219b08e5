// The NVTX tool. A domain's handle is its rb_name, and NULL is the default domain.

#include "shim.h"

static struct rb_value value_of(const struct rb_nvtx_attributes *a) {
	union {
		uint64_t u64;
		uint32_t u32;
		int32_t i32;
		float real;
	} payload = {a->payload};
	switch (a->payload_type) {
	case RB_NVTX_PAYLOAD_U64:
		return (struct rb_value){a->category, RB_UNSIGNED, .as_unsigned = payload.u64};
	case RB_NVTX_PAYLOAD_I64:
		return (struct rb_value){a->category, RB_SIGNED, .as_unsigned = payload.u64};
	case RB_NVTX_PAYLOAD_DOUBLE:
		return (struct rb_value){a->category, RB_REAL, .as_unsigned = payload.u64};
	case RB_NVTX_PAYLOAD_U32:
		return (struct rb_value){a->category, RB_UNSIGNED, .as_unsigned = payload.u32};
	case RB_NVTX_PAYLOAD_I32:
		return (struct rb_value){a->category, RB_SIGNED, .as_signed = payload.i32};
	case RB_NVTX_PAYLOAD_FLOAT:
		return (struct rb_value){a->category, RB_REAL, .as_real = payload.real};
	default:
		return (struct rb_value){.category = a->category};
	}
}

// An event, and the room for what it points to.
struct described {
	struct rb_event event;
	struct rb_span span;
	rb_name_buffer name;
};

static struct rb_event *describe(struct described *d, const struct rb_name *domain, const struct rb_nvtx_attributes *a) {
	struct rb_event *e = &d->event;
	*e = (struct rb_event){0};
	if (domain)
		e->text = (struct rb_text){domain->text.bytes, domain->text.size < RB_MAX_DOMAIN ? domain->text.size : RB_MAX_DOMAIN};
	if (!a)
		return e;
	if (a->message_type == RB_NVTX_MESSAGE_TEXT)
		e->name = rb_text_of(a->message, RB_MAX_NAME);
	else if (a->message_type == RB_NVTX_MESSAGE_WIDE)
		e->name = rb_narrow(d->name, a->message);
	else if (a->message_type == RB_NVTX_MESSAGE_REGISTERED && a->message)
		e->name = ((const struct rb_name *)a->message)->text;
	e->value = value_of(a);
	if (e->value.category || e->value.type)
		e->flags |= RB_HAS_VALUE;
	if (a->payload_type != RB_NVTX_PAYLOAD_EXTENDED || a->payload_count < 1)
		return e;
	if (a->payload_count == 1 && rb_read_span((const void *)a->payload, &d->span)) {
		e->flags |= RB_HAS_SPAN;
		e->span = &d->span;
	} else if (a->message_type == 0) {
		e->name = rb_name_in(domain, (const void *)a->payload, a->payload_count);
	}
	return e;
}

static void mark(void *domain, const struct rb_nvtx_attributes *a) {
	struct described d;
	rb_mark(describe(&d, domain, a));
}

static uint64_t start(void *domain, const struct rb_nvtx_attributes *a) {
	struct described d;
	return rb_start(describe(&d, domain, a));
}

static void end(void *domain, uint64_t id) {
	(void)domain;
	rb_end(id, 0);
}

static int push(void *domain, const struct rb_nvtx_attributes *a) {
	struct described d;
	rb_push(domain, 0, describe(&d, domain, a));
	return RB_NVTX_NO_DEPTH;
}

static int pop(void *domain) {
	rb_pop(domain, 0);
	return RB_NVTX_NO_DEPTH;
}

// The calls in the default domain.

#define TEXT(s) (&(struct rb_nvtx_attributes){.message_type = RB_NVTX_MESSAGE_TEXT, .message = (s)})
#define WIDE(s) (&(struct rb_nvtx_attributes){.message_type = RB_NVTX_MESSAGE_WIDE, .message = (s)})

static void mark_event(const struct rb_nvtx_attributes *a) { mark(NULL, a); }
static void mark_text(const char *name) { mark(NULL, TEXT(name)); }
static void mark_wide(const wchar_t *name) { mark(NULL, WIDE(name)); }
static uint64_t start_event(const struct rb_nvtx_attributes *a) { return start(NULL, a); }
static uint64_t start_text(const char *name) { return start(NULL, TEXT(name)); }
static uint64_t start_wide(const wchar_t *name) { return start(NULL, WIDE(name)); }
static void end_default(uint64_t id) { end(NULL, id); }
static int push_event(const struct rb_nvtx_attributes *a) { return push(NULL, a); }
static int push_text(const char *name) { return push(NULL, TEXT(name)); }
static int push_wide(const wchar_t *name) { return push(NULL, WIDE(name)); }
static int pop_default(void) { return pop(NULL); }

// The calls that take only payloads. Those of a pop and an end are not read.

typedef const struct rb_nvtx_payload *payloads;
#define PAYLOADS(list, count) (&(struct rb_nvtx_attributes){.payload_type = RB_NVTX_PAYLOAD_EXTENDED, .payload_count = (count), .payload = (uintptr_t)(list)})

static void mark_payloads(void *domain, payloads list, size_t count) { mark(domain, PAYLOADS(list, count)); }
static int push_payloads(void *domain, payloads list, size_t count) { return push(domain, PAYLOADS(list, count)); }
static uint64_t start_payloads(void *domain, payloads list, size_t count) { return start(domain, PAYLOADS(list, count)); }

// A counter gets an id, so that its samples are made, and counted.
static uint64_t register_counter(void) { return RB_NVTX_FIRST_TOOL_SCHEMA; }

// Names.

static void name_thread(uint32_t thread, const char *name) { rb_name_thread(thread, rb_text_of(name, RB_MAX_NAME)); }

static void name_thread_wide(uint32_t thread, const wchar_t *name) {
	rb_name_buffer buffer;
	rb_name_thread(thread, rb_narrow(buffer, name));
}

static void *intern_text(const char *name) { return rb_intern(rb_text_of(name, RB_MAX_NAME)); }

static void *intern_wide(const wchar_t *name) {
	rb_name_buffer buffer;
	return rb_intern(rb_narrow(buffer, name));
}

static void *register_text(void *domain, const char *name) {
	(void)domain;
	return intern_text(name);
}

static void *register_wide(void *domain, const wchar_t *name) {
	(void)domain;
	return intern_wide(name);
}

// The handshakes, which every copy of the client in a process makes.

#define SLOT(slot, function) [RB_NVTX_##slot] = (rb_nvtx_slot)function

static const rb_nvtx_slot core[RB_NVTX_CORE_SLOTS] = {
	SLOT(MARK_EVENT, mark_event), SLOT(MARK_TEXT, mark_text), SLOT(MARK_WIDE, mark_wide),
	SLOT(START_EVENT, start_event), SLOT(START_TEXT, start_text), SLOT(START_WIDE, start_wide), SLOT(END_DEFAULT, end_default),
	SLOT(PUSH_EVENT, push_event), SLOT(PUSH_TEXT, push_text), SLOT(PUSH_WIDE, push_wide), SLOT(POP_DEFAULT, pop_default),
	SLOT(NAME_THREAD, name_thread), SLOT(NAME_THREAD_WIDE, name_thread_wide),
};

static const rb_nvtx_slot core2[RB_NVTX_CORE2_SLOTS] = {
	SLOT(MARK, mark), SLOT(START, start), SLOT(END, end), SLOT(PUSH, push), SLOT(POP, pop),
	SLOT(REGISTER_STRING, register_text), SLOT(REGISTER_WIDE, register_wide),
	SLOT(CREATE_DOMAIN, intern_text), SLOT(CREATE_DOMAIN_WIDE, intern_wide),
};

// The functions may be NULL. What is left over names categories and resources, or is about locks.
static void fill(const struct rb_nvtx_callbacks *client, int module, const rb_nvtx_slot *functions, unsigned count) {
	rb_nvtx_slot **table = NULL;
	unsigned size = 0;
	if (!client->get_table(module, &table, &size) || !table)
		return;
	// NVIDIA's client gives the last index as the size, and ours the count. Both end the table with NULL.
	for (unsigned i = 1; i < count && i <= size && table[i]; i++)
		if (functions && functions[i])
			*table[i] = functions[i];
		else if (module != RB_NVTX_CORE2 || i < RB_NVTX_DESTROY_DOMAIN)
			*table[i] = (rb_nvtx_slot)rb_untaken[module == RB_NVTX_SYNC ? RB_SYNC : RB_NAMING];
}

RB_EXPORT int InitializeInjectionNvtx2(rb_nvtx_get_export get_export) {
	const struct rb_nvtx_callbacks *client = get_export(RB_NVTX_EXPORT_CALLBACKS);
	if (!client)
		return 0;
	rb_greet();
	fill(client, RB_NVTX_CORE, core, RB_NVTX_CORE_SLOTS);
	fill(client, RB_NVTX_CORE2, core2, RB_NVTX_CORE2_SLOTS);
	fill(client, RB_NVTX_CUDA, NULL, RB_NVTX_CUDA_SLOTS);
	fill(client, RB_NVTX_OPENCL, NULL, RB_NVTX_OPENCL_SLOTS);
	fill(client, RB_NVTX_CUDART, NULL, RB_NVTX_CUDART_SLOTS);
	fill(client, RB_NVTX_SYNC, NULL, RB_NVTX_SYNC_SLOTS);
	return 1;
}

static void offer(const struct rb_nvtx_module *module, size_t slot, rb_nvtx_slot function) {
	if (module->segment_count > 0 && slot < module->segments[0].slot_count)
		module->segments[0].slots[slot] = (intptr_t)function;
}

#define OFFER(slot, function) offer(module, slot, (rb_nvtx_slot)function)

// It accepts every extension, since Python's client goes silent after a refusal. Versions of one
// extension that differ only in the low byte have the same slots, or more.
RB_EXPORT int InitializeInjectionNvtxExtension(struct rb_nvtx_module *module) {
	if (!module)
		return 1;
	rb_attach(); // a client may make this handshake first
	if (module->id == RB_NVTX_PAYLOADS && module->compat >= RB_NVTX_PAYLOADS_OLDEST && module->compat >> 8 == RB_NVTX_PAYLOADS_COMPAT >> 8) {
		OFFER(RB_NVTX_REGISTER_SCHEMA, rb_register_schema);
		OFFER(RB_NVTX_MARK_PAYLOAD, mark_payloads);
		OFFER(RB_NVTX_PUSH_PAYLOAD, push_payloads);
		OFFER(RB_NVTX_POP_PAYLOAD, pop);
		OFFER(RB_NVTX_START_PAYLOAD, start_payloads);
		OFFER(RB_NVTX_END_PAYLOAD, end);
		OFFER(RB_NVTX_SUBMIT_EVENT, rb_untaken[RB_EVENTS]);
		OFFER(RB_NVTX_SUBMIT_EVENTS, rb_untaken[RB_EVENTS]);
	} else if (module->id == RB_NVTX_COUNTERS) {
		OFFER(RB_NVTX_REGISTER_COUNTER, register_counter);
		for (size_t slot = RB_NVTX_SAMPLE_INT64; slot <= RB_NVTX_SUBMIT_SAMPLES; slot++)
			OFFER(slot, rb_untaken[RB_COUNTERS]);
	} else if (module->id == RB_NVTX_MEMORY) {
		for (size_t slot = 0; slot < RB_NVTX_EXTENSION_SLOTS; slot++)
			OFFER(slot, rb_untaken[RB_HEAP]);
	}
	return 1;
}
