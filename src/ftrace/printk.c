/* Steps through a format's conversions, to render packed arguments or to match them to fields. */
#include "ftrace/printk.h"

#include <ctype.h>

#include "base/digits.h"

#define WIDTH_MAX 256
#define FROM_ARGUMENT (-2)

struct conversion {
	bool left, zeros, plus, space, alternate;
	int width, precision; /* -1 if absent, or FROM_ARGUMENT */
	unsigned size;
	char letter;
	char extension; /* the letter after %p, or 0 */
};

static int parse_count(const char **at)
{
	int count = 0;

	if (**at == '*') {
		++*at;
		return FROM_ARGUMENT;
	}
	if (!isdigit((unsigned char)**at))
		return -1;
	for (; isdigit((unsigned char)**at); ++*at)
		count = MIN(count * 10 + **at - '0', WIDTH_MAX);
	return count;
}

/* `at` follows a '%'. Returns the end of the conversion. */
static const char *parse_conversion(const char *at, unsigned long_size, struct conversion *out)
{
	*out = (struct conversion){ .precision = -1, .size = 4 };
	for (; *at && strchr("-0+ #", *at); at++) {
		out->left |= *at == '-';
		out->zeros |= *at == '0';
		out->plus |= *at == '+';
		out->space |= *at == ' ';
		out->alternate |= *at == '#';
	}
	out->width = parse_count(&at);
	if (*at == '.') {
		at++;
		out->precision = parse_count(&at);
	}
	if (*at && strchr("hlLzZt", *at)) {
		bool twice = at[1] == *at;

		out->size = *at == 'h' ? 2U - twice : twice || *at == 'L' ? 8 : long_size;
		at += 1 + twice;
	}
	out->letter = *at;
	at += !!*at;
	if (out->letter == 'c')
		out->size = 1;
	if (out->letter == 'p') {
		out->size = long_size;
		out->extension = isalnum((unsigned char)*at) ? *at : '\0';
		while (isalnum((unsigned char)*at))
			at++;
	}
	return at;
}

static bool names_symbol(const struct conversion *conversion)
{
	return conversion->extension && strchr("sSfFB", conversion->extension);
}

struct packed {
	struct cursor left;
	const uint8_t *start;
};

/* Each is aligned to its size, but to no more than 4. */
static bool take_number(struct packed *packed, unsigned size, uint64_t *value)
{
	size_t alignment = MIN(size, 4), used = (size_t)(packed->left.at - packed->start);

	return cursor_skip(&packed->left, (0 - used) & (alignment - 1)) &&
	       cursor_uint(&packed->left, size, value);
}

static bool take_count(struct packed *packed, int *count)
{
	uint64_t value;

	if (*count != FROM_ARGUMENT)
		return true;
	if (!take_number(packed, 4, &value))
		return false;
	*count = MAX(-WIDTH_MAX, MIN((int32_t)value, WIDTH_MAX));
	return true;
}

static void add_padded(struct buffer *out, const struct conversion *how, const char *prefix,
		       size_t zeros, const char *text, size_t length)
{
	size_t used = strlen(prefix) + zeros + length;
	size_t padding = how->width > 0 && (size_t)how->width > used ? how->width - used : 0;

	if (how->zeros && !how->left) {
		zeros += padding;
		padding = 0;
	}
	buffer_add_repeated(out, ' ', how->left ? 0 : padding);
	buffer_add_string(out, prefix);
	buffer_add_repeated(out, '0', zeros);
	buffer_add(out, text, length);
	buffer_add_repeated(out, ' ', how->left ? padding : 0);
}

static void add_number(struct buffer *out, const struct conversion *how, uint64_t value)
{
	const char *digits = how->letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
	unsigned base = how->letter == 'o' ? 8 : strchr("diu", how->letter) ? 10 : 16;
	const char *prefix = "";
	char text[DIGITS_ROOM], *end = text + sizeof(text), *at = end;

	if (how->letter == 'd' || how->letter == 'i') {
		value = sign_extend(value, how->size);
		prefix = (int64_t)value < 0 ? "-" : how->plus ? "+" : how->space ? " " : "";
		value = (int64_t)value < 0 ? 0 - value : value;
	} else if (how->letter == 'p' || (how->alternate && base != 10)) {
		prefix = base == 8 ? "0" : how->letter == 'X' ? "0X" : "0x";
	}
	do
		*--at = digits[value % base];
	while (value /= base);
	add_padded(out, how, prefix, (size_t)MAX(how->precision - (end - at), 0), at,
		   (size_t)(end - at));
}

static void add_symbol(const struct ftrace_context *context, struct buffer *out,
		       const struct conversion *how, uint64_t address)
{
	uint64_t offset;
	const struct string *name =
		trace_string(context->trace, symbols_name(context->symbols, address, &offset));

	add_padded(out, how, "", 0, name->text, name->length);
	if (offset && isupper((unsigned char)how->extension)) {
		buffer_add_char(out, '+');
		buffer_commit(out, put_hex(buffer_reserve(out, DIGITS_ROOM), offset));
	}
}

/* Newer kernels render what a pointer such as %pI4 leads to at once, and pack that text. */
static bool packed_as_text(const struct conversion *how, const struct packed *packed)
{
	return how->letter == 's' || (how->extension && !strchr("sSfFxKe", how->extension) &&
				      cursor_left(&packed->left) && isprint(*packed->left.at));
}

static bool render(const struct ftrace_context *context, struct conversion *how,
		   struct packed *packed, struct buffer *out)
{
	bool given = how->width == FROM_ARGUMENT;
	const char *text;
	uint64_t value;

	if (!take_count(packed, &how->width) || !take_count(packed, &how->precision))
		return false;
	if (given && how->width < 0) {
		how->left = true;
		how->width = -how->width;
	}
	if (packed_as_text(how, packed)) {
		if (!cursor_string(&packed->left, &text))
			return false;
		add_padded(out, how, "", 0, text,
			   how->precision < 0 ? strlen(text) : strnlen(text, how->precision));
		return true;
	}
	if (!how->letter || !strchr("cdiouxXp", how->letter) ||
	    !take_number(packed, how->size, &value))
		return false;
	if (how->letter == 'c')
		add_padded(out, how, "", 0, &(char){ (char)value }, 1);
	else if (names_symbol(how))
		add_symbol(context, out, how, value);
	else
		add_number(out, how, value);
	return true;
}

void printk_render(const struct ftrace_context *context, const char *format,
		   struct cursor arguments, struct buffer *out)
{
	struct packed packed = { arguments, arguments.at };
	struct conversion conversion;

	while (*format) {
		const char *percent = strchrnul(format, '%');

		buffer_add(out, format, (size_t)(percent - format));
		if (!*percent)
			return;
		format = parse_conversion(percent + 1, context->abi.long_size, &conversion);
		if (conversion.letter == '%') {
			buffer_add_char(out, '%');
		} else if (!render(context, &conversion, &packed, out)) {
			buffer_add_string(out, percent);
			return;
		}
	}
}

/* The next comma outside brackets and quotes, or the end. */
static const char *argument_end(const char *at)
{
	bool quoted = false;

	for (int depth = 0; *at && (quoted || depth || *at != ','); at++) {
		if (quoted && *at == '\\' && at[1])
			at++;
		else if (*at == '"')
			quoted = !quoted;
		else if (!quoted)
			depth += (*at == '(' || *at == '{') - (*at == ')' || *at == '}');
	}
	return at;
}

/* The field of an argument such as "(void *)REC->function", or NULL if it is anything more. */
static const struct ftrace_field *plain_field(const struct ftrace_format *format, const char *start,
					      const char *end)
{
	AUTO(free) char *argument = memory_copy_text(start, (size_t)(end - start));
	char *name = strstr(argument, "REC->");

	if (!name)
		return NULL;
	name += strlen("REC->");
	size_t length = strlen(name);

	while (length && strchr(") ", name[length - 1]))
		name[--length] = '\0';
	return ftrace_format_field(format, name);
}

void printk_find_looks(const struct ftrace_format *format, enum printk_look *looks)
{
	const char *argument = argument_end(format->print), *at = format->print;
	const char *text_end = argument;
	struct conversion how;

	while ((at = strchr(at, '%')) && at < text_end) {
		at = parse_conversion(at + 1, 8, &how);
		int count = (how.letter != '%') + (how.width == FROM_ARGUMENT) +
			    (how.precision == FROM_ARGUMENT);
		const struct ftrace_field *field = NULL;

		for (; count && *argument; count--) {
			const char *start = argument + 1;

			argument = argument_end(start);
			field = plain_field(format, start, argument);
		}
		if (field && how.letter && strchr("xXp", how.letter))
			looks[field - format->fields.items] =
				names_symbol(&how) ? LOOK_SYMBOL : LOOK_HEX;
	}
}
