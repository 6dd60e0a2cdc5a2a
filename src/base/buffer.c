/* Grows byte buffers. */
#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

void buffer_grow(struct buffer *buffer, size_t more)
{
	buffer->capacity = MAX(buffer->size + more + 32, buffer->capacity + buffer->capacity / 2);
	RESIZE(buffer->data, buffer->capacity);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	for (size_t room = 128;;) {
		va_list args;

		va_start(args, format);
		int length = vsnprintf(buffer_reserve(buffer, room), room, format, args);
		va_end(args);
		if (length < 0)
			return;
		if ((size_t)length < room) {
			buffer->size += (size_t)length;
			return;
		}
		room = (size_t)length + 1;
	}
}
