// A recording NVTX tool. Like Nsight, it hands out small integers as handles
// and answers -1 to push and pop.
//
//   NO_EXTENSIONS  has no payloads or counters
//   ONLY_PUSH      fills push and pop alone
//   NO_POP         fills everything but pop
//   DECLINE        refuses to start
//   OLD_PAYLOADS   refuses the payload module, as an old Nsight Systems does
//
// A mark named "clear" makes it empty every slot but the mark's, and one named
// "restore" makes it fill the core slots again.
#include "log.h"

#include "internal/native/abi/nvtx.h"

enum { MOST = 1 << 15 };
static const char *texts[MOST];
static struct rb_nvtx_schema schemas[MOST];
static uint64_t last_handle, last_range;

static uint64_t new_handle(const char *text) {
	uint64_t handle = __atomic_add_fetch(&last_handle, 1, __ATOMIC_RELAXED);
	if (handle >= MOST)
		abort();
	texts[handle] = strdup(text);
	return handle;
}

static const char *text_of(const void *handle) { return texts[(uintptr_t)handle]; }

static const char *name_of(const struct rb_nvtx_attributes *a) {
	return a->message_type == RB_NVTX_MESSAGE_REGISTERED ? text_of(a->message) : a->message;
}

static void log_event(const char *call, uint64_t id, void *domain, const struct rb_nvtx_attributes *a) {
	char detail[512], *end = detail;
	int registered = a->message_type == RB_NVTX_MESSAGE_REGISTERED;
	end += sprintf(end, "registered=%d category=%u", registered, a->category);
	if (a->color_type == RB_NVTX_COLOR_ARGB)
		end += sprintf(end, " color=%08x", a->color);
	if (a->payload_type == RB_NVTX_PAYLOAD_U64)
		end += sprintf(end, " u64=%016lx", a->payload);
	if (a->payload_type == RB_NVTX_PAYLOAD_EXTENDED) {
		const struct rb_nvtx_payload *p = (const void *)a->payload;
		const struct rb_nvtx_schema *s = &schemas[p->schema];
		if (p->size != s->size || s->extension != domain)
			abort();
		for (const struct rb_nvtx_field *f = s->fields; f < s->fields + s->field_count; f++) {
			const char *value = (const char *)p->data + f->offset;
			if (f->type == RB_NVTX_TYPE_STRING)
				end += sprintf(end, " %s=%.*s", f->name, (int)f->length, value);
			else
				end += sprintf(end, " %s=%d", f->name, *value);
		}
	}
	log_call(call, id, text_of(domain), name_of(a), detail);
}

static rb_nvtx_slot **core, **core2;
static intptr_t *extensions[RB_NVTX_COUNTERS + 1];
static void fill_slots(void);

static void clear_slots(void) {
	*core[RB_NVTX_NAME_THREAD] = NULL;
	for (int i = RB_NVTX_MARK + 1; i < RB_NVTX_CORE2_SLOTS; i++)
		*core2[i] = NULL;
	for (int module = 0; module <= RB_NVTX_COUNTERS; module++)
		for (int i = 0; extensions[module] && i < RB_NVTX_EXTENSION_SLOTS; i++)
			extensions[module][i] = 1; // the state "disabled"
}

static void mark(void *domain, const struct rb_nvtx_attributes *a) {
	log_event("mark", 0, domain, a);
	const char *name = name_of(a);
	if (!strcmp(name, "clear"))
		clear_slots();
	else if (!strcmp(name, "restore"))
		fill_slots();
}

static uint64_t start(void *domain, const struct rb_nvtx_attributes *a) {
	uint64_t id = __atomic_add_fetch(&last_range, 1, __ATOMIC_RELAXED);
	log_event("start", id, domain, a);
	return id;
}

static void end(void *domain, uint64_t id) { log_call("end", id, text_of(domain), NULL, NULL); }

static int push(void *domain, const struct rb_nvtx_attributes *a) {
	log_event("push", 0, domain, a);
	return -1;
}

static int pop(void *domain) {
	log_call("pop", 0, text_of(domain), NULL, NULL);
	return -1;
}

static void *register_string(void *domain, const char *text) {
	log_call("string", 0, text_of(domain), text, NULL);
	return (void *)new_handle(text);
}

static void *create_domain(const char *name) {
	log_call("domain", 0, name, name, NULL);
	return (void *)new_handle(name);
}

static void name_thread(uint32_t tid, const char *name) { log_call("thread", tid, NULL, name, NULL); }

int InitializeInjectionNvtx2(rb_nvtx_get_export get_export) {
#ifdef DECLINE
	return 0;
#endif
	open_log("RECORD_NVTX");
	const struct rb_nvtx_callbacks *callbacks = get_export(RB_NVTX_EXPORT_CALLBACKS);
	unsigned size;
	if (!callbacks->get_table(RB_NVTX_CORE, &core, &size) || !callbacks->get_table(RB_NVTX_CORE2, &core2, &size))
		return 0;
	fill_slots();
	return 1;
}

static void fill_slots(void) {
	*core2[RB_NVTX_PUSH] = (rb_nvtx_slot)push;
#ifndef NO_POP
	*core2[RB_NVTX_POP] = (rb_nvtx_slot)pop;
#endif
#ifndef ONLY_PUSH
	*core2[RB_NVTX_MARK] = (rb_nvtx_slot)mark;
	*core2[RB_NVTX_START] = (rb_nvtx_slot)start;
	*core2[RB_NVTX_END] = (rb_nvtx_slot)end;
	*core2[RB_NVTX_REGISTER_STRING] = (rb_nvtx_slot)register_string;
	*core2[RB_NVTX_CREATE_DOMAIN] = (rb_nvtx_slot)create_domain;
	*core[RB_NVTX_NAME_THREAD] = (rb_nvtx_slot)name_thread;
#endif
}

#if !defined NO_EXTENSIONS && !defined ONLY_PUSH
static uint64_t register_schema(void *domain, const struct rb_nvtx_schema *schema) {
	uint64_t id = new_handle(schema->name);
	schemas[id] = *schema;
	schemas[id].extension = domain; // a schema is good in its own domain only
	return id;
}

static uint64_t register_counter(void *domain, const struct rb_nvtx_counter *c) {
	(void)domain;
	return new_handle(c->name);
}

static void sample(void *domain, uint64_t counter, int64_t value) {
	char detail[32];
	sprintf(detail, "value=%ld", value);
	log_call("count", 0, text_of(domain), texts[counter], detail);
}

int InitializeInjectionNvtxExtension(struct rb_nvtx_module *module) {
#ifdef OLD_PAYLOADS
	if (module->id == RB_NVTX_PAYLOADS)
		return 0;
#endif
	intptr_t *slots = extensions[module->id] = module->segments[0].slots;
	if (module->id == RB_NVTX_PAYLOADS && module->info)
		slots[RB_NVTX_REGISTER_SCHEMA] = (intptr_t)register_schema;
	if (module->id == RB_NVTX_COUNTERS) {
		slots[RB_NVTX_REGISTER_COUNTER] = (intptr_t)register_counter;
		slots[RB_NVTX_SAMPLE_INT64] = (intptr_t)sample;
	}
	return 1;
}
#endif
