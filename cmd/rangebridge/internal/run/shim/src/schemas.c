// NVTX's structured payloads. Two things are read from them: rangebridge's ids, and a range's name.

#include "shim.h"

#include <errno.h>
#include <stdlib.h>

// The fields of the ids payload that the command needs, and where each goes in an rb_span.
#define SPAN_FIELD(key, member) {key, offsetof(struct rb_span, member), sizeof(((struct rb_span *)0)->member)}
static const struct {
	const char *key;
	size_t offset, size;
} span_fields[] = {
	SPAN_FIELD("trace_id", trace), SPAN_FIELD("span_id", span), SPAN_FIELD("parent_span_id", parent),
	SPAN_FIELD("sampled", sampled), SPAN_FIELD("own_span", own_span),
};
enum { SPAN_FIELDS = sizeof span_fields / sizeof *span_fields };

// The id that we give to a schema of the ids payload is this tag, above one byte for the
// offset of each of span_fields. So no table of schemas is needed.
enum { SPAN_SCHEMA_TAG = 0x524231, SPAN_SCHEMA_SHIFT = 8 * SPAN_FIELDS };

static const struct rb_nvtx_field *find_field(const struct rb_nvtx_schema *schema, const char *key) {
	for (size_t i = 0; i < schema->field_count; i++)
		if (schema->fields[i].name && strcmp(schema->fields[i].name, key) == 0)
			return &schema->fields[i];
	return NULL;
}

// Returns 0 for anybody else's schema.
static uint64_t span_schema_id(const struct rb_nvtx_schema *schema) {
	if (!(schema->has & RB_NVTX_HAS_FIELDS) || !(schema->has & RB_NVTX_HAS_FIELD_COUNT) || !schema->fields || !find_field(schema, "rangebridge"))
		return 0;
	uint64_t id = (uint64_t)SPAN_SCHEMA_TAG << SPAN_SCHEMA_SHIFT;
	for (int i = 0; i < SPAN_FIELDS; i++) {
		const struct rb_nvtx_field *field = find_field(schema, span_fields[i].key);
		if (!field || field->offset > UINT8_MAX)
			return 0;
		id |= field->offset << 8 * i;
	}
	return id;
}

bool rb_read_span(const struct rb_nvtx_payload *payload, struct rb_span *span) {
	if (!payload || payload->schema >> SPAN_SCHEMA_SHIFT != SPAN_SCHEMA_TAG || !payload->data)
		return false;
	memset(span, 0, sizeof *span);
	for (int i = 0; i < SPAN_FIELDS; i++) {
		size_t offset = (uint8_t)(payload->schema >> 8 * i);
		if (offset + span_fields[i].size > payload->size)
			return false;
		memcpy((char *)span + span_fields[i].offset, (const char *)payload->data + offset, span_fields[i].size);
	}
	return true;
}

// How the payloads of a schema name their range.
struct naming {
	struct rb_text schema_name;
	// message is the field that holds the name, with its offset worked out. Its type is 0 if there is none.
	struct rb_nvtx_field message;
};

static bool is_text(const struct rb_nvtx_field *f) { return f->type == RB_NVTX_TYPE_STRING || f->type == RB_NVTX_TYPE_UTF8; }

// Returns the size of a field and its alignment, or zeros if they depend on the payload or are not known.
static struct rb_nvtx_type room_for(const struct rb_nvtx_field *f) {
	static const struct rb_nvtx_type types[] = RB_NVTX_TYPES;
	if (f->flags & RB_NVTX_FIELD_POINTER || f->type == RB_NVTX_TYPE_REGISTERED)
		return (struct rb_nvtx_type)RB_NVTX_TYPE(void *);
	if (is_text(f))
		return (struct rb_nvtx_type){f->length, 1};
	if (f->type == RB_NVTX_TYPE_CATEGORY || f->type == RB_NVTX_TYPE_COLOR)
		return (struct rb_nvtx_type)RB_NVTX_TYPE(uint32_t);
	return f->type > 0 && f->type < RB_NVTX_TYPE_COUNT && !f->length ? types[f->type] : (struct rb_nvtx_type){0};
}

// A field with no offset follows the one before it, at its natural alignment.
static struct rb_nvtx_field message_field(const struct rb_nvtx_schema *schema) {
	uint64_t next = 0;
	bool next_is_known = true;
	for (size_t i = 0; schema->has & RB_NVTX_HAS_FIELDS && schema->fields; i++) {
		if (schema->has & RB_NVTX_HAS_FIELD_COUNT ? i == schema->field_count : schema->fields[i].type == 0)
			break;
		struct rb_nvtx_field f = schema->fields[i];
		struct rb_nvtx_type room = room_for(&f);
		bool is_placed = f.offset || (next_is_known && room.align);
		if (!f.offset && is_placed)
			f.offset = (next + room.align - 1) / room.align * room.align;
		if (is_placed && (f.flags & RB_NVTX_FIELD_ROLE) == RB_NVTX_FIELD_MESSAGE)
			return f;
		next = f.offset + room.size;
		next_is_known = is_placed && room.size && !(schema->has & RB_NVTX_HAS_PACK && schema->pack);
	}
	return (struct rb_nvtx_field){0};
}

// A schema's id is unique only in its domain.
#define KEY(domain, id) ((struct rb_text){(const char *)(uint64_t[]){(uintptr_t)(domain), id}, 2 * sizeof(uint64_t)})

static void remember(const void *domain, uint64_t id, const struct rb_nvtx_schema *schema) {
	rb_intern(KEY(domain, id));
	struct rb_name *entry = rb_find(KEY(domain, id));
	int saved = errno;
	struct naming *naming = entry && !__atomic_load_n(&entry->value, __ATOMIC_ACQUIRE) ? malloc(sizeof *naming) : NULL;
	errno = saved;
	if (!naming)
		return;
	const char *name = schema->has & RB_NVTX_HAS_NAME ? schema->name : NULL;
	*naming = (struct naming){rb_intern(rb_text_of(name, RB_MAX_NAME))->text, message_field(schema)};
	__atomic_store_n(&entry->value, naming, __ATOMIC_RELEASE);
}

uint64_t rb_register_schema(void *domain, const struct rb_nvtx_schema *schema) {
	static uint64_t next_id = RB_NVTX_FIRST_TOOL_SCHEMA;
	if (!schema)
		return 0;
	uint64_t id = schema->has & RB_NVTX_HAS_ID ? schema->id : span_schema_id(schema);
	id = id ? id : RB_COUNT(next_id);
	remember(domain, id, schema);
	return id;
}

static struct rb_text message_in(const struct rb_nvtx_payload *payload, const struct rb_nvtx_field *f) {
	const struct rb_text none = {"", 0};
	if (!payload->data || f->offset >= payload->size)
		return none;
	const char *at = (const char *)payload->data + f->offset;
	size_t left = payload->size - f->offset, most = f->length && !(f->flags & RB_NVTX_FIELD_VARIES) ? f->length : RB_MAX_NAME;
	const void *pointer = NULL;
	if (left >= sizeof pointer)
		memcpy(&pointer, at, sizeof pointer);
	if (f->type == RB_NVTX_TYPE_REGISTERED && !(f->flags & RB_NVTX_FIELD_POINTER))
		return pointer ? ((const struct rb_name *)pointer)->text : none;
	// Text whose length is in another field, or that lies at an offset, is not read.
	if (!is_text(f) || f->flags & RB_NVTX_FIELD_INDIRECT || (f->flags & RB_NVTX_FIELD_ARRAY) > RB_NVTX_FIELD_VARIES)
		return none;
	most = most < RB_MAX_NAME ? most : RB_MAX_NAME;
	return f->flags & RB_NVTX_FIELD_POINTER ? rb_text_of(pointer, most) : rb_text_of(at, most < left ? most : left);
}

struct rb_text rb_name_in(const void *domain, const struct rb_nvtx_payload *payloads, size_t count) {
	struct rb_text fallback = {"", 0};
	for (size_t i = 0; payloads && i < count; i++) {
		const struct rb_name *entry = rb_find(KEY(domain, payloads[i].schema));
		const struct naming *naming = entry ? __atomic_load_n(&entry->value, __ATOMIC_ACQUIRE) : NULL;
		if (!naming)
			continue;
		struct rb_text message = message_in(&payloads[i], &naming->message);
		if (message.size > 0)
			return message;
		fallback = fallback.size > 0 ? fallback : naming->schema_name;
	}
	return fallback;
}
