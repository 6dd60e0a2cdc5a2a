/* Writes the protocol buffer wire format into a buffer. */
#pragma once

#include "base/buffer.h"

enum wire_type {
	WIRE_VARINT,
	WIRE_FIXED64,
	WIRE_SIZED,
};

/* The most that one number takes with its tag. */
#define PROTO_ROOM ((size_t)2 * VARINT_MAX)

/* A negative int32 or int64 is written as its 64 bits. */
static inline char *put_proto_number(char *at, unsigned field, uint64_t value)
{
	return put_varint(put_varint(at, field << 3 | WIRE_VARINT), value);
}

/* Leaves a byte for the length. */
static inline char *put_proto_begin(char *at, unsigned field)
{
	return put_varint(at, field << 3 | WIRE_SIZED) + 1;
}

static inline void proto_number(struct buffer *out, unsigned field, uint64_t value)
{
	buffer_commit(out, put_proto_number(buffer_reserve(out, PROTO_ROOM), field, value));
}

static inline void proto_fixed64(struct buffer *out, unsigned field, uint64_t value)
{
	buffer_add_varint(out, field << 3 | WIRE_FIXED64);
	buffer_add_uint(out, value, sizeof(value));
}

/* Opens a nested message or a string. Pass the result to proto_end. */
static inline size_t proto_begin(struct buffer *out, unsigned field)
{
	buffer_commit(out, put_proto_begin(buffer_reserve(out, PROTO_ROOM), field));
	return out->size;
}

void proto_end_long(struct buffer *out, size_t start);

/* One byte was left for the length, which is enough for nearly every message. */
static inline void proto_end(struct buffer *out, size_t start)
{
	if (LIKELY(out->size - start < 0x80))
		out->data[start - 1] = (char)(out->size - start);
	else
		proto_end_long(out, start);
}

/* A string field must be UTF-8, so the text is escaped as for a terminal. */
void proto_text(struct buffer *out, unsigned field, const char *text, size_t length);
/* Writes nothing for NULL. */
void proto_string(struct buffer *out, unsigned field, const char *text);
