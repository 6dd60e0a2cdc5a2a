/* Lays a format out for each set of fields, and fills records by it. */
#include "import/text/records.h"

#include <xxhash.h>

#define FORMATS_MAX 8192
#define COMMON_SIZE 8
#define NAME_SIZE 32

static const struct {
	const char *type;
	uint32_t size;
} layouts[] = {
	[VALUE_SIGNED] = { "s64", 8 },
	[VALUE_UNSIGNED] = { "u64", 8 },
	[VALUE_HEX] = { "void *", 8 },
	[VALUE_DEVICE] = { "dev_t", 8 },
	[VALUE_NAME] = { "char[32]", NAME_SIZE },
	[VALUE_TEXT] = { "__data_loc char[]", 4 },
	[VALUE_ARGUMENTS] = { "unsigned long[6]", SYSCALL_ARGS * 8 },
};

struct text_records {
	struct ftrace_decoder *decoder;
	struct map formats; /* by the hash of their names and fields */
	VECTOR(char *) declared;
	struct buffer scratch;
};

struct text_records *text_records_create(struct ftrace_decoder *decoder)
{
	struct text_records *records = NEW(struct text_records);

	records->decoder = decoder;
	return records;
}

void text_records_destroy(struct text_records *records)
{
	for (size_t i = 0; i < records->declared.count; i++)
		free(records->declared.items[i]);
	VECTOR_FREE(records->declared);
	map_free(&records->formats);
	buffer_free(&records->scratch);
	free(records);
}

static char *string_of(struct cursor text)
{
	return memory_copy_text((const char *)text.at, cursor_left(&text));
}

static void add_format(struct text_records *records, uint32_t id, struct cursor system,
		       struct cursor name, const struct text_values *values)
{
	AUTO(free) char *system_text = string_of(system);
	AUTO(free) char *name_text = string_of(name);
	struct ftrace_format *format = ftrace_format_create(system_text, name_text, id);
	uint32_t offset = COMMON_SIZE;
	struct error ignored;

	for (unsigned i = 0; i < values->count; i++) {
		enum value_kind kind = values->items[i].kind;
		AUTO(free) char *field = string_of(values->items[i].field);

		ftrace_format_add_field(format, layouts[kind].type, field, offset,
					layouts[kind].size, kind == VALUE_SIGNED);
		offset += layouts[kind].size;
	}
	ftrace_decoder_add_format(records->decoder, format);
	/* A type that cannot be defined is reported when its first record comes. */
	for (size_t i = 0; i < records->declared.count; i++)
		ftrace_decoder_declare(records->decoder, records->declared.items[i], &ignored);
}

uint32_t text_records_format(struct text_records *records, struct cursor system, struct cursor name,
			     const struct text_values *values)
{
	struct buffer *key = &records->scratch;

	key->size = 0;
	buffer_add_sized(key, system.at, cursor_left(&system));
	buffer_add_sized(key, name.at, cursor_left(&name));
	for (unsigned i = 0; i < values->count; i++) {
		const struct text_value *value = &values->items[i];

		buffer_add_char(key, (char)value->kind);
		buffer_add_sized(key, value->field.at, cursor_left(&value->field));
	}
	XXH128_hash_t hash = XXH3_128bits(key->data, key->size);
	const uint64_t *known = map_find(&records->formats, hash.low64, hash.high64);

	if (known)
		return (uint32_t)*known;
	if (records->formats.count == FORMATS_MAX)
		return 0;
	uint32_t id = (uint32_t)records->formats.count + 1;

	*map_at(&records->formats, hash.low64, hash.high64) = id;
	add_format(records, id, system, name, values);
	return id;
}

int text_records_declare(struct text_records *records, const char *pattern, struct error *err)
{
	if (pattern[0] != '.')
		*VECTOR_ADD(records->declared) = memory_copy_string(pattern);
	return ftrace_decoder_declare(records->decoder, pattern, err);
}

/* Returns where the fields end. A text's place goes into its field, and its bytes after them all.
 */
static char *put_fields(char *at, const struct text_values *values, uint32_t text_offset)
{
	for (unsigned i = 0; i < values->count; i++) {
		const struct text_value *value = &values->items[i];

		if (value->kind == VALUE_NAME) {
			memset(at, 0, NAME_SIZE);
			memcpy(at, value->text.at, MIN(cursor_left(&value->text), NAME_SIZE));
		} else if (value->kind == VALUE_TEXT) {
			uint32_t size = (uint32_t)cursor_left(&value->text);

			memcpy(at, &(uint32_t){ size << 16 | text_offset }, sizeof(uint32_t));
			text_offset += size;
		} else if (value->kind == VALUE_ARGUMENTS) {
			memcpy(at, values->arguments, sizeof(values->arguments));
		} else {
			memcpy(at, &value->number, sizeof(value->number));
		}
		at += layouts[value->kind].size;
	}
	return at;
}

void text_records_add(struct text_records *records, uint32_t format,
		      const struct text_values *values, const struct line_head *head,
		      struct batch *batch)
{
	struct buffer *out = &records->scratch;
	const struct {
		uint16_t format;
		uint8_t flags, preempt;
		int32_t tid;
	} common = { (uint16_t)format, head->flags, head->preempt, head->tid };
	uint32_t size = COMMON_SIZE;

	for (unsigned i = 0; i < values->count; i++)
		size += layouts[values->items[i].kind].size;
	out->size = 0;
	char *at = buffer_reserve(out, size);

	memcpy(at, &common, COMMON_SIZE);
	buffer_commit(out, put_fields(at + COMMON_SIZE, values, size));
	for (unsigned i = 0; i < values->count; i++)
		if (values->items[i].kind == VALUE_TEXT)
			buffer_add(out, values->items[i].text.at,
				   cursor_left(&values->items[i].text));
	struct ftrace_record record = {
		.data = (const uint8_t *)out->data,
		.size = (uint32_t)out->size,
		.big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
		.lacks_flags = !head->has_flags,
		.cpu = (uint16_t)head->cpu,
		.time = head->time,
	};

	ftrace_decode(records->decoder, &record, batch);
}
