/* Splits a text into lines, and takes quoting, a log's prefix, colours and encodings off them. */
#include "import/text/lines.h"

#include "base/scan.h"

#define PAUSE_MS 200
#define ESCAPE 0x1b
#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LOG_PREFIX_MAX 80

void text_lines_over(struct text_lines *lines, struct cursor text)
{
	size_t size = MIN(cursor_left(&text), TEXT_LINE_MAX);
	bool by_returns = !memchr(text.at, '\n', size) && memchr(text.at, '\r', size);

	*lines = (struct text_lines){ .window = text,
				      .window_size = cursor_left(&text),
				      .newline = by_returns ? '\r' : '\n' };
}

void text_lines_open(struct text_lines *lines, struct input *in)
{
	text_lines_over(lines, input_peek(in, 1));
	lines->in = in;
}

void text_lines_free(struct text_lines *lines)
{
	buffer_free(&lines->decoded);
	buffer_free(&lines->cleaned);
}

struct cursor text_peek_lines(struct input *in, size_t size)
{
	struct cursor text = input_peek(in, 1);

	while (cursor_left(&text) < size && !in->ended && input_is_ready(in, PAUSE_MS))
		text = input_peek(in, cursor_left(&text) + 1);
	if (in->ended && cursor_left(&text) <= size)
		return text;
	text.end = text.at + MIN(cursor_left(&text), size);
	const uint8_t *newline = memrchr(text.at, '\n', cursor_left(&text));

	if (newline)
		text.end = newline + 1;
	return text;
}

bool text_lines_would_wait(const struct text_lines *lines)
{
	return !cursor_left(&lines->window) && !lines->again && lines->in &&
	       !input_is_ready(lines->in, PAUSE_MS);
}

/* Returns whether the window has grown. */
static bool refill(struct text_lines *lines)
{
	size_t held = cursor_left(&lines->window);

	if (!lines->in)
		return false;
	input_consume(lines->in, lines->window_size - held);
	lines->window = input_peek(lines->in, held + 1);
	lines->window_size = cursor_left(&lines->window);
	return lines->window_size > held;
}

/* Keeps the start of the line, in `cleaned`. */
static struct cursor take_long_line(struct text_lines *lines)
{
	struct cursor rest;

	lines->cleaned.size = 0;
	buffer_add(&lines->cleaned, lines->window.at, TEXT_LINE_MAX);
	while (!scan_until(&lines->window, lines->newline, &rest)) {
		lines->window.at = lines->window.end;
		if (!refill(lines))
			break;
	}
	return buffer_cursor(&lines->cleaned);
}

static bool take_line(struct text_lines *lines, struct cursor *line)
{
	while (UNLIKELY(!scan_until(&lines->window, lines->newline, line))) {
		if (cursor_left(&lines->window) > TEXT_LINE_MAX) {
			*line = take_long_line(lines);
			break;
		}
		if (!refill(lines)) {
			if (!scan_line(&lines->window, line))
				return false;
			break;
		}
	}
	lines->number++;
	line->end = line->at + MIN(cursor_left(line), TEXT_LINE_MAX);
	while (scan_suffix(line, "\r"))
		continue;
	return true;
}

static int digit_value(uint8_t digit)
{
	if (is_digit(digit))
		return digit - '0';
	return digit >= 'A' && digit <= 'F' ? digit - 'A' + 10 : -1;
}

static void add_decoded(struct buffer *out, struct cursor in)
{
	for (uint8_t byte; cursor_u8(&in, &byte);) {
		if (byte == '=' && cursor_left(&in) >= 2 && digit_value(in.at[0]) >= 0 &&
		    digit_value(in.at[1]) >= 0) {
			byte = (uint8_t)(digit_value(in.at[0]) << 4 | digit_value(in.at[1]));
			in.at += 2;
		}
		buffer_add_char(out, (char)byte);
	}
}

/* In a saved mail, "=3D" is '=', and a line that ends in '=' goes on in the next. */
static struct cursor decode_quoted_printable(struct text_lines *lines, struct cursor line)
{
	lines->decoded.size = 0;
	for (bool goes_on = true; goes_on;) {
		goes_on = scan_suffix(&line, "=") && lines->decoded.size < TEXT_LINE_MAX;
		add_decoded(&lines->decoded, line);
		goes_on = goes_on && take_line(lines, &line);
	}
	return buffer_cursor(&lines->decoded);
}

static void note_encoding(struct text_lines *lines, struct cursor line)
{
	if (scan_text(&line, "Content-Transfer-Encoding:") ||
	    scan_text(&line, "Content-transfer-encoding:"))
		lines->quoted_printable = scan_past(&line, "uoted-") || scan_past(&line, "UOTED-");
}

/* Drops a terminal's colours, and makes plain spaces of a web page's. The line may only shrink. */
static struct cursor without_decoration(struct text_lines *lines, struct cursor line)
{
	/* A long line lies in this buffer already, which then has room and does not move. */

	lines->cleaned.size = 0;
	char *to = buffer_reserve(&lines->cleaned, cursor_left(&line));

	while (cursor_left(&line)) {
		if (scan_text(&line, NO_BREAK_SPACE)) {
			*to++ = ' ';
		} else if (scan_text(&line, "\033[")) {
			while (is_digit(scan_peek(&line)) || scan_peek(&line) == ';')
				line.at++;
			cursor_skip(&line, 1);
		} else {
			*to++ = (char)*line.at++;
		}
	}
	buffer_commit(&lines->cleaned, to);
	return buffer_cursor(&lines->cleaned);
}

/* A task's name may begin with '>' too, but then it is padded, and no blank follows. */
static void strip_quoting(struct cursor *line)
{
	for (;;) {
		struct cursor rest = *line;
		bool indented = scan_blanks(&rest);

		if (!scan_char(&rest, '>'))
			return;
		if (indented && cursor_left(&rest) && !is_blank(*rest.at) && *rest.at != '>')
			return;
		scan_char(&rest, ' ');
		*line = rest;
	}
}

/* "[  364.887513]", "[ T123]" or "[Tue Dec 29 04:22:26 2026]", but not a task called "[pango]". */
static bool take_console_column(struct cursor *line)
{
	struct cursor rest = *line, inside;

	scan_blanks(&rest);
	if (!scan_char(&rest, '[') || !scan_until(&rest, ']', &inside) || !cursor_left(&inside) ||
	    !is_digit(inside.end[-1]))
		return false;
	*line = rest;
	return true;
}

static void strip_log_prefix(struct cursor *line)
{
	struct cursor rest = *line;
	uint64_t level;

	if (scan_char(&rest, '<') && scan_uint(&rest, &level) && scan_char(&rest, '>')) {
		*line = rest;
	} else if (is_name_byte(scan_peek(line))) {
		rest = cursor_over(line->at, MIN(cursor_left(line), LOG_PREFIX_MAX));
		if (scan_past(&rest, " kernel: "))
			line->at = rest.at;
	}
	if (take_console_column(line)) {
		take_console_column(line);
		scan_char(line, ' ');
	}
}

bool text_lines_next(struct text_lines *lines, struct cursor *line)
{
	if (lines->again) {
		lines->again = false;
		*line = lines->last;
		return true;
	}
	if (!take_line(lines, line))
		return false;
	if (UNLIKELY(!is_blank(scan_peek(line)))) {
		note_encoding(lines, *line);
		scan_text(line, BYTE_ORDER_MARK);
		/* A serial line gives these while the machine resets. */
		while (scan_char(line, '\0'))
			continue;
	}
	if (UNLIKELY(lines->quoted_printable))
		*line = decode_quoted_printable(lines, *line);
	if (UNLIKELY(memchr(line->at, ESCAPE, cursor_left(line)) ||
		     memchr(line->at, NO_BREAK_SPACE[0], cursor_left(line))))
		*line = without_decoration(lines, *line);
	struct cursor start = *line;

	scan_blanks(&start);
	if (UNLIKELY(start.at == line->at || scan_peek(&start) == '>' ||
		     scan_peek(&start) == '[')) {
		strip_quoting(line);
		strip_log_prefix(line);
	}
	while (line->end > line->at && is_blank(line->end[-1]))
		line->end--;
	lines->last = *line;
	return true;
}
