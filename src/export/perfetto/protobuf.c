/* The less common steps of writing protocol buffers. */
#include "export/perfetto/protobuf.h"

#include "base/escape.h"

void proto_end_long(struct buffer *out, size_t start)
{
	char length[VARINT_MAX];
	size_t size = out->size - start;
	size_t extra = (size_t)(put_varint(length, size) - length) - 1;

	buffer_reserve(out, extra);
	memmove(out->data + start + extra, out->data + start, size);
	memcpy(out->data + start - 1, length, extra + 1);
	out->size += extra;
}

void proto_text(struct buffer *out, unsigned field, const char *text, size_t length)
{
	size_t start = proto_begin(out, field);

	escape_text(out, text, length);
	proto_end(out, start);
}

void proto_string(struct buffer *out, unsigned field, const char *text)
{
	if (text)
		proto_text(out, field, text, strlen(text));
}
