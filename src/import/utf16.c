/* Streams an input through iconv. */
#include "import/utf16.h"

#include <errno.h>
#include <iconv.h>

#include "base/memory.h"

#define CHARACTER_BYTES_MAX 4

struct decoder {
	struct input_reader reader;
	struct input *in;
	iconv_t converter;
};

static size_t decode(struct input_reader *reader, char *to, size_t size, struct error *failure)
{
	struct decoder *decoder = CONTAINER_OF(reader, struct decoder, reader);
	struct cursor text = input_peek(decoder->in, CHARACTER_BYTES_MAX);
	size_t left = cursor_left(&text), room = size;
	char *from = (char *)text.at;

	/* The byte order mark alone gives nothing. */
	while (iconv(decoder->converter, &from, &left, &to, &room) != (size_t)-1 && room == size &&
	       cursor_left(&text)) {
		input_consume(decoder->in, cursor_left(&text));
		text = input_peek(decoder->in, CHARACTER_BYTES_MAX);
		from = (char *)text.at;
		left = cursor_left(&text);
	}
	input_consume(decoder->in, cursor_left(&text) - left);
	if (room == size && left)
		error_errno(failure, "its UTF-16 is damaged");
	return size - room;
}

static void decoder_close(struct input_reader *reader)
{
	struct decoder *decoder = CONTAINER_OF(reader, struct decoder, reader);

	iconv_close(decoder->converter);
	input_close(decoder->in);
	free(decoder);
}

struct input *utf16_decoded(struct input *in)
{
	struct cursor head = input_peek(in, sizeof(uint16_t));
	uint16_t mark;

	if (!cursor_u16(&head, &mark) || (mark != 0xfeff && mark != 0xfffe))
		return in;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1) {
		error_errno(&in->failure, "it is in UTF-16, which this build cannot convert");
		return in;
	}
	struct decoder *decoder = NEW(struct decoder);

	*decoder = (struct decoder){ { decode, decoder_close }, in, converter };
	return input_unpacking(in, &decoder->reader, in->name, 0);
}
