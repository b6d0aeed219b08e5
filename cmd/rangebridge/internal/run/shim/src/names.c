// Names that outlast a call. The table takes no lock, so a fork cannot leave it locked.

#include "shim.h"

#include <errno.h>
#include <stdlib.h>

enum { BUCKETS = 1 << 16, MAX_BYTES = 64 << 20 };

#define OTHERS "(other names)"

static struct rb_name *buckets[BUCKETS];
static size_t bytes_used;
static struct rb_name others = {.text = {OTHERS, sizeof OTHERS - 1}, .domain = {1, OTHERS}, .string = {OTHERS}};

static struct rb_name **bucket_of(struct rb_text text) {
	uint32_t hash = 2166136261u; // FNV-1a
	for (size_t i = 0; i < text.size; i++)
		hash = (hash ^ (unsigned char)text.bytes[i]) * 16777619u;
	return &buckets[hash % BUCKETS];
}

static struct rb_name *find(struct rb_name *name, struct rb_text text) {
	while (name && (name->text.size != text.size || memcmp(name->text.bytes, text.bytes, text.size) != 0))
		name = name->next;
	return name;
}

static struct rb_name *new_name(struct rb_text text) {
	size_t size = sizeof(struct rb_name) + text.size + 1;
	if (!rb_memory.header || __atomic_add_fetch(&bytes_used, size, __ATOMIC_RELAXED) > MAX_BYTES)
		return NULL;
	int saved = errno;
	struct rb_name *name = calloc(1, size);
	errno = saved;
	if (!name)
		return NULL;
	const char *copy = memcpy(name + 1, text.bytes, text.size);
	name->text = (struct rb_text){copy, text.size};
	name->domain.flags = 1;
	name->domain.name = name->string.text = copy;
	return name;
}

struct rb_name *rb_find(struct rb_text text) { return find(__atomic_load_n(bucket_of(text), __ATOMIC_ACQUIRE), text); }

struct rb_name *rb_intern(struct rb_text text) {
	struct rb_name **bucket = bucket_of(text), *first = __atomic_load_n(bucket, __ATOMIC_ACQUIRE), *made = NULL;
	for (;;) {
		struct rb_name *found = find(first, text);
		if (found) {
			free(made);
			return found;
		}
		made = made ? made : new_name(text);
		if (!made)
			return &others;
		made->next = first;
		if (__atomic_compare_exchange_n(bucket, &first, made, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
			return made;
	}
}

struct rb_text rb_narrow(rb_name_buffer buffer, const wchar_t *wide) {
	static const unsigned char lead[] = {0, 0xC0, 0xE0, 0xF0};
	size_t size = 0;
	for (; wide && *wide && size < RB_MAX_NAME; wide++) {
		uint32_t c = (uint32_t)*wide > 0x10FFFF ? 0xFFFD : (uint32_t)*wide;
		int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
		buffer[size++] = (char)(lead[more] | c >> 6 * more);
		while (more--)
			buffer[size++] = (char)(0x80 | (c >> 6 * more & 0x3F));
	}
	return (struct rb_text){buffer, size < RB_MAX_NAME ? size : RB_MAX_NAME};
}
