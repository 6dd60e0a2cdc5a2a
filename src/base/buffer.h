/* A growable run of bytes, and the cursor's counterparts for writing. A zeroed one is empty. */
#pragma once

#include <string.h>

#include "base/cursor.h"

struct buffer {
	char *data;
	size_t size, capacity;
};

void buffer_grow(struct buffer *buffer, size_t more);
void buffer_free(struct buffer *buffer);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Room for `more` bytes at the end. Write there, then pass the new end to buffer_commit. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
	if (UNLIKELY(more >= buffer->capacity - buffer->size))
		buffer_grow(buffer, more);
	return buffer->data + buffer->size;
}

static inline void buffer_commit(struct buffer *buffer, const char *end)
{
	buffer->size = (size_t)(end - buffer->data);
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	char *at = buffer_reserve(buffer, size);

	if (size)
		memcpy(at, data, size);
	buffer->size += size;
}

static inline void buffer_add_string(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char byte)
{
	buffer_add(buffer, &byte, 1);
}

static inline void buffer_add_repeated(struct buffer *buffer, char byte, size_t count)
{
	memset(buffer_reserve(buffer, count), byte, count);
	buffer->size += count;
}

/* The content as a C string. The NUL is not counted. */
static inline char *buffer_string(struct buffer *buffer)
{
	*buffer_reserve(buffer, 1) = '\0';
	return buffer->data;
}

/* The low `size` bytes of `value`, little-endian. */
static inline void buffer_add_uint(struct buffer *buffer, uint64_t value, size_t size)
{
	char *at = buffer_reserve(buffer, size);

	for (size_t i = 0; i < size; i++)
		at[i] = (char)(value >> (8 * i));
	buffer->size += size;
}

#define VARINT_MAX 10

static inline char *put_varint(char *at, uint64_t value)
{
	for (; UNLIKELY(value >= 0x80); value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)value;
	return at;
}

static inline void buffer_add_varint(struct buffer *buffer, uint64_t value)
{
	buffer_commit(buffer, put_varint(buffer_reserve(buffer, VARINT_MAX), value));
}

static inline void buffer_add_signed(struct buffer *buffer, int64_t value)
{
	buffer_add_varint(buffer, zigzag((uint64_t)value));
}

static inline void buffer_add_sized(struct buffer *buffer, const void *data, size_t size)
{
	buffer_add_varint(buffer, size);
	buffer_add(buffer, data, size);
}

static inline struct cursor buffer_cursor(const struct buffer *buffer)
{
	return cursor_over(buffer->data, buffer->size);
}
