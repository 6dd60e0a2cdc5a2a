/* A kernel event's layout, as its `format` file states it, and the reading of fields by it. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

#define FTRACE_FIELDS_MAX 512

enum ftrace_shape {
	FTRACE_NUMBER,  /* of 1, 2, 4 or 8 bytes */
	FTRACE_FIXED,   /* an array or a struct; if its size is 0, the rest of the record */
	FTRACE_DYNAMIC, /* __data_loc: a length, and an offset from the record's start */
	FTRACE_RELATIVE /* __rel_loc: the same, from the field's end */
};

struct ftrace_field {
	char *name;
	char *type; /* as declared, without the name and the brackets: "const char *", "u8" */
	uint32_t offset, size;
	uint32_t count; /* of a fixed array's elements, or 0 if it is not stated */
	enum ftrace_shape shape;
	bool is_signed;
	bool is_text; /* an array of char */
};

struct ftrace_format {
	char *system, *name;
	uint32_t id;
	VECTOR(struct ftrace_field) fields; /* without the common_* ones */
	char *print;                        /* what follows "print fmt: ", or an empty text */
};

/* One record of a ring buffer. */
struct ftrace_record {
	const uint8_t *data; /* from common_type on */
	uint32_t size;
	bool big_endian;
	uint8_t flags, preempt; /* common_flags and common_preempt_count, whole */
	bool lacks_flags;       /* it was read from a text without that column, so both are 0 */
	uint16_t cpu;
	int32_t tid;
	uint32_t task_info; /* a task_info_id */
	int64_t time;
};

struct ftrace_format *ftrace_format_create(const char *system, const char *name, uint32_t id);
/* `type` may end in brackets, as in "char[16]" or "__data_loc char[]". */
void ftrace_format_add_field(struct ftrace_format *format, const char *type, const char *name,
			     uint32_t offset, uint32_t size, bool is_signed);
struct ftrace_format *ftrace_format_parse(const char *system, struct cursor text,
					  struct error *err);
void ftrace_format_destroy(struct ftrace_format *format);
DEFINE_AUTO(ftrace_format_destroy, struct ftrace_format)

/* NULL if there is none. */
const struct ftrace_field *ftrace_format_field(const struct ftrace_format *format,
					       const char *name);

/* An integer of 1, 2, 4 or 8 bytes that are known to be there. Any other size gives 0. */
static inline uint64_t ftrace_load(const uint8_t *at, size_t size, bool big_endian)
{
	struct cursor in = { at, at + size, big_endian };
	uint64_t wide = 0;
	uint32_t word = 0;
	uint16_t half = 0;

	if (size == 8)
		return cursor_u64(&in, &wide) ? wide : 0;
	if (size == 4)
		return cursor_u32(&in, &word) ? word : 0;
	if (size == 2)
		return cursor_u16(&in, &half) ? half : 0;
	return size == 1 ? *at : 0;
}

static inline uint64_t sign_extend(uint64_t value, size_t size)
{
	unsigned unused = (unsigned)(64 - 8 * size) & 63;

	return (uint64_t)((int64_t)(value << unused) >> unused);
}

/* Whether the field is not NULL and lies within the record. */
static inline bool ftrace_has(const struct ftrace_record *record, const struct ftrace_field *field)
{
	return field && (uint64_t)field->offset + field->size <= record->size;
}

/* Sign-extended if the field is signed; 0 unless ftrace_has it. */
static inline uint64_t ftrace_number(const struct ftrace_record *record,
				     const struct ftrace_field *field)
{
	if (UNLIKELY(!ftrace_has(record, field)))
		return 0;
	uint64_t value = ftrace_load(record->data + field->offset, field->size, record->big_endian);

	return field->is_signed ? sign_extend(value, field->size) : value;
}

/* The bytes of a field of any shape, as far as the record has them. */
struct cursor ftrace_bytes(const struct ftrace_record *record, const struct ftrace_field *field);
/* The same, up to the first NUL. */
struct cursor ftrace_text(const struct ftrace_record *record, const struct ftrace_field *field);

/* Takes a line of one of tracefs's texts, without its newline. A longer one is cut to fit. */
void ftrace_take_line(struct cursor *text, char *line, size_t size);
