/* Escapes text for terminals, JSON and CSV. */
#include "base/escape.h"

static const char hex_digits[] = "0123456789abcdef";

static bool starts_formula(char first)
{
	return first == '=' || first == '+' || first == '-' || first == '@';
}

bool text_is_plain(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		unsigned char byte = (unsigned char)text[i];

		if (byte <= ' ' || byte >= 0x7f || byte == '"' || byte == '\\' || byte == ',' ||
		    byte == ';' || byte == '<')
			return false;
	}
	return length && !starts_formula(text[0]);
}

size_t utf8_decode(const char *text, size_t length, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	unsigned char first = (unsigned char)text[0];
	size_t size = first < 0x80 ? 1 : first < 0xc0 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;

	if (!size || size > length || first > 0xf4)
		return 0;
	*code = size == 1 ? first : first & (0x7fU >> size);
	for (size_t i = 1; i < size; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3fU);
	}
	bool surrogate = *code >= 0xd800 && *code <= 0xdfff;

	return *code < smallest[size] || *code > 0x10ffff || surrogate ? 0 : size;
}

/* Controls, line separators and the marks that reorder a line. */
static bool acts_on_display(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == 0xfeff;
}

/* Most text is all of such bytes, which stand for themselves in every format. */
static inline bool is_ordinary(char byte)
{
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\' && byte != '<';
}

/* Copies those from `*i` on. Returns whether any text is left. */
static inline bool copy_ordinary(char **at, const char *text, size_t length, size_t *i)
{
	while (*i < length && is_ordinary(text[*i]))
		*(*at)++ = text[(*i)++];
	return *i < length;
}

size_t text_width(const char *text, size_t length)
{
	size_t width = 0;

	while (width < length && text[width] >= 0)
		width++;
	for (size_t i = width; i < length;) {
		uint32_t code = 0;
		size_t size = utf8_decode(text + i, length - i, &code);
		bool wide = (code >= 0x2e80 && code <= 0xd7a3) ||
			    (code >= 0xff01 && code <= 0xff60) || code >= 0x1f300;

		width += code >= 0x300 && code <= 0x36f ? 0 : 1 + wide;
		i += MAX(size, 1);
	}
	return width;
}

static char *put_hex_byte(char *at, char byte)
{
	*at++ = hex_digits[(unsigned char)byte >> 4];
	*at++ = hex_digits[byte & 15];
	return at;
}

/* `before_quote` is what a double quote gets in front of it, if anything. */
static void escape_visibly(struct buffer *out, const char *text, size_t length, char before_quote)
{
	char *at = buffer_reserve(out, 4 * length);

	for (size_t i = 0; copy_ordinary(&at, text, length, &i);) {
		uint32_t code = 0;
		size_t size = utf8_decode(text + i, length - i, &code);

		if (size && (code == '\n' || code == '\t' || code == '\\')) {
			*at++ = '\\';
			*at++ = (char)(code == '\n' ? 'n' : code == '\t' ? 't' : '\\');
			i++;
		} else if (!size || acts_on_display(code)) {
			*at++ = '\\';
			*at++ = 'x';
			at = put_hex_byte(at, text[i++]);
		} else {
			if (code == '"' && before_quote)
				*at++ = before_quote;
			while (size--)
				*at++ = text[i++];
		}
	}
	buffer_commit(out, at);
}

void escape_text(struct buffer *out, const char *text, size_t length)
{
	escape_visibly(out, text, length, 0);
}

void escape_word(struct buffer *out, const char *text, size_t length)
{
	bool quoted = !length || memchr(text, ' ', length) || memchr(text, '"', length);

	if (quoted)
		buffer_add_char(out, '"');
	escape_visibly(out, text, length, '\\');
	if (quoted)
		buffer_add_char(out, '"');
}

void escape_json(struct buffer *out, const char *text, size_t length)
{
	char *at = buffer_reserve(out, 6 * length + 2);

	*at++ = '"';
	for (size_t i = 0; copy_ordinary(&at, text, length, &i);) {
		uint32_t code = 0;
		size_t size = utf8_decode(text + i, length - i, &code);

		if (!size) {
			at = put_hex_byte(mempcpy(at, "\\\\x", 3), text[i++]);
		} else if (acts_on_display(code) || code == '<') {
			at = put_hex_byte(mempcpy(at, "\\u", 2), (char)(code >> 8));
			at = put_hex_byte(at, (char)code);
			i += size;
		} else {
			if (code == '"' || code == '\\')
				*at++ = '\\';
			while (size--)
				*at++ = text[i++];
		}
	}
	*at++ = '"';
	buffer_commit(out, at);
}

void escape_csv(struct buffer *out, const char *text, size_t length)
{
	if (text_is_plain(text, length)) {
		buffer_add(out, text, length);
		return;
	}
	size_t first = 0;

	while (first < length && text[first] == ' ')
		first++;
	buffer_add_char(out, '"');
	if (first < length && starts_formula(text[first]))
		buffer_add_char(out, '\'');
	escape_visibly(out, text, length, '"');
	buffer_add_char(out, '"');
}

void escape_csv_json(struct buffer *out, const char *json, size_t length)
{
	buffer_add_char(out, '"');
	for (size_t i = 0; i < length; i++)
		buffer_add_repeated(out, json[i], json[i] == '"' ? 2 : 1);
	buffer_add_char(out, '"');
}
