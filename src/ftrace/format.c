/* Parses `format` files, and finds the bytes of a record's fields. */
#include "ftrace/format.h"

#include <ctype.h>

#define FIELD_LINE_MAX 1024

struct ftrace_format *ftrace_format_create(const char *system, const char *name, uint32_t id)
{
	struct ftrace_format *format = NEW(struct ftrace_format);

	format->system = memory_copy_string(system);
	format->name = memory_copy_string(name);
	format->print = memory_copy_string("");
	format->id = id;
	return format;
}

void ftrace_format_destroy(struct ftrace_format *format)
{
	for (size_t i = 0; i < format->fields.count; i++) {
		free(format->fields.items[i].name);
		free(format->fields.items[i].type);
	}
	VECTOR_FREE(format->fields);
	free(format->system);
	free(format->name);
	free(format->print);
	free(format);
}

static bool take_prefix(const char **text, const char *prefix)
{
	if (strncmp(*text, prefix, strlen(prefix)) != 0)
		return false;
	*text += strlen(prefix);
	return true;
}

void ftrace_format_add_field(struct ftrace_format *format, const char *type, const char *name,
			     uint32_t offset, uint32_t size, bool is_signed)
{
	if (!strncmp(name, "common_", 7) || format->fields.count >= FTRACE_FIELDS_MAX)
		return;
	struct ftrace_field field = { .offset = offset, .size = size, .is_signed = is_signed };
	const char *bracket = strchr(type, '[');

	if (take_prefix(&type, "__data_loc "))
		field.shape = FTRACE_DYNAMIC;
	else if (take_prefix(&type, "__rel_loc "))
		field.shape = FTRACE_RELATIVE;
	else if (bracket || size > 8 || __builtin_popcount(size) != 1)
		field.shape = FTRACE_FIXED;
	if (bracket && field.shape == FTRACE_FIXED)
		field.count = (uint32_t)strtoul(bracket + 1, NULL, 10);
	size_t length = strcspn(type, "[");

	while (length && type[length - 1] == ' ')
		length--;
	field.name = memory_copy_string(name);
	field.type = memory_copy_text(type, length);
	field.is_text = field.shape != FTRACE_NUMBER &&
			(!strcmp(field.type, "char") || !strcmp(field.type, "const char"));
	*VECTOR_ADD(format->fields) = field;
}

static uint32_t attribute(const char *line, const char *key)
{
	const char *at = strstr(line, key);

	return at ? (uint32_t)strtoul(at + strlen(key), NULL, 10) : 0;
}

/* "char comm[16];	offset:8;	size:16;	signed:0;" */
static void parse_field(struct ftrace_format *format, const char *line)
{
	const char *end = strchr(line, ';');

	if (!end)
		return;
	const char *name_end = end;

	if (end > line && end[-1] == ']')
		while (name_end > line && *name_end != '[')
			name_end--;
	const char *name = name_end;

	while (name > line && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
		name--;
	if (name == name_end)
		return;
	AUTO(free) char *bare_name = memory_copy_text(name, (size_t)(name_end - name));
	AUTO(free)
	char *type = memory_format("%.*s%.*s", (int)(name - line), line, (int)(end - name_end),
				   name_end);

	ftrace_format_add_field(format, type + strspn(type, " "), bare_name,
				attribute(end, "offset:"), attribute(end, "size:"),
				attribute(end, "signed:"));
}

static void replace_text(char **text, const char *by, size_t length)
{
	free(*text);
	*text = memory_copy_text(by, length);
}

struct ftrace_format *ftrace_format_parse(const char *system, struct cursor text, struct error *err)
{
	static const char print[] = "print fmt: ";
	AUTO(ftrace_format_destroy)
	struct ftrace_format *format = ftrace_format_create(system, "", 0);
	char line[FIELD_LINE_MAX];

	while (cursor_left(&text)) {
		struct cursor whole = text;

		ftrace_take_line(&text, line, sizeof(line));
		const char *at = line + strspn(line, " \t");

		if (take_prefix(&at, "name: ")) {
			replace_text(&format->name, at, strlen(at));
		} else if (take_prefix(&at, "ID: ")) {
			format->id = (uint32_t)strtoul(at, NULL, 10);
		} else if (take_prefix(&at, "field:") || take_prefix(&at, "field special:")) {
			parse_field(format, at);
		} else if (!strncmp(line, print, strlen(print))) {
			cursor_skip(&whole, strlen(print));
			replace_text(&format->print, (const char *)whole.at,
				     cursor_left(&whole) - (whole.end[-1] == '\n'));
			break;
		}
	}
	if (format->name[0] && format->id)
		return TAKE(format);
	error_set(err, "an event format of the system %s lacks its name or its ID", system);
	return NULL;
}

void ftrace_take_line(struct cursor *text, char *line, size_t size)
{
	const uint8_t *newline = memchr(text->at, '\n', cursor_left(text));
	size_t length = (size_t)((newline ? newline : text->end) - text->at);

	memcpy(line, text->at, MIN(length, size - 1));
	line[MIN(length, size - 1)] = '\0';
	text->at += length + !!newline;
}

const struct ftrace_field *ftrace_format_field(const struct ftrace_format *format, const char *name)
{
	for (size_t i = 0; i < format->fields.count; i++)
		if (!strcmp(format->fields.items[i].name, name))
			return &format->fields.items[i];
	return NULL;
}

struct cursor ftrace_bytes(const struct ftrace_record *record, const struct ftrace_field *field)
{
	uint64_t start = field ? field->offset : record->size;
	uint64_t size = field && field->size ? field->size : record->size;

	if (field && field->shape >= FTRACE_DYNAMIC) {
		uint32_t place = (uint32_t)ftrace_number(record, field);

		start = (field->shape == FTRACE_RELATIVE ? start + size : 0) + (place & 0xffff);
		size = place >> 16;
	}
	start = MIN(start, record->size);
	size = MIN(size, record->size - start);
	return (struct cursor){ record->data + start, record->data + start + size,
				record->big_endian };
}

struct cursor ftrace_text(const struct ftrace_record *record, const struct ftrace_field *field)
{
	struct cursor text = ftrace_bytes(record, field);

	text.end = text.at + strnlen((const char *)text.at, cursor_left(&text));
	return text;
}
