/* A text's lines, without what mail programs, consoles and terminals have added to them. */
#pragma once

#include "base/input.h"

/* No event's line is longer. The rest of such a line is left out. */
#define TEXT_LINE_MAX (16 << 10)

struct text_lines {
	struct input *in; /* NULL for a text that is at hand */
	struct cursor window;
	size_t window_size;
	char newline;
	uint64_t number; /* of the last line given, from 1 */
	struct cursor last;
	bool again, quoted_printable;
	struct buffer decoded, cleaned;
};

void text_lines_open(struct text_lines *lines, struct input *in);
void text_lines_over(struct text_lines *lines, struct cursor text);
void text_lines_free(struct text_lines *lines);

/* The line stays in place until the next call. */
bool text_lines_next(struct text_lines *lines, struct cursor *line);
/* Has the next call give the same line. */
static inline void text_lines_unread(struct text_lines *lines)
{
	lines->again = true;
}

/* Whether the next line would have to be waited for, as on a quiet trace_pipe. */
bool text_lines_would_wait(const struct text_lines *lines);
/* Peeks at the whole lines in about `size` bytes; at fewer if a pipe has no more for now. */
struct cursor text_peek_lines(struct input *in, size_t size);
