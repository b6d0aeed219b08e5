// The ids payload. Users keep it in their reports, so it changes only as package payload allows.
#ifndef RB_NVTX_IDS_H
#define RB_NVTX_IDS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { RB_IDS_VERSION = 1 };

// own_span for a span that "rangebridge run" may send after a crash. No other tool gets this value.
enum { RB_OWN_SPAN_SENDABLE = 2 };

// Has the layout of payload.IDs.
struct rb_ids {
	uint8_t trace[16], span_and_parent[16];
	bool sampled, borrowed;
};

// Each member's name is its key in the schema. Ids are hex, end in NUL, and are all zeros if absent.
struct rb_ids_payload {
	char trace_id[33], span_id[17], parent_span_id[17];
	uint8_t sampled, own_span, rangebridge;
	// Only a mark with a link has these.
	char link_trace_id[33], link_span_id[17];
};

static inline uint8_t rb_hex_digit(uint8_t n) { return n + (n < 10 ? '0' : 'a' - 10); }

// Writes 16 bytes as 32 digits. With that length and no table, compilers make it a few vector instructions.
static inline void rb_put_hex(char *restrict text, const uint8_t *restrict bytes) {
	for (int i = 0; i < 16; i++) {
		text[2 * i] = rb_hex_digit(bytes[i] >> 4);
		text[2 * i + 1] = rb_hex_digit(bytes[i] & 15);
	}
}

// Fills all of the payload but the link.
static inline void rb_put_ids(struct rb_ids_payload *p, const struct rb_ids *ids) {
	char digits[32];
	rb_put_hex(p->trace_id, ids->trace);
	rb_put_hex(digits, ids->span_and_parent);
	memcpy(p->span_id, digits, 16);
	memcpy(p->parent_span_id, digits + 16, 16);
	p->trace_id[32] = p->span_id[16] = p->parent_span_id[16] = 0;
	p->sampled = ids->sampled;
	p->own_span = !ids->borrowed;
	p->rangebridge = RB_IDS_VERSION;
}

static inline void rb_put_link(struct rb_ids_payload *p, const struct rb_ids *link) {
	char digits[32];
	rb_put_hex(p->link_trace_id, link->trace);
	rb_put_hex(digits, link->span_and_parent);
	memcpy(p->link_span_id, digits, 16);
	p->link_trace_id[32] = p->link_span_id[16] = 0;
}

#endif
