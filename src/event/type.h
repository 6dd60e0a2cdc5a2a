/* How an event describes itself: a name and typed fields. Every value is 64 bits, or absent. */
#pragma once

#include "base/language.h"

/* These numbers are stored in .ktr files: add new kinds at the end. */
enum field_kind {
	FIELD_INT,
	FIELD_UINT,
	FIELD_HEX,      /* an address or a raw argument */
	FIELD_BOOL,     /* 0 or 1 */
	FIELD_STRING,   /* a string_id: for names that repeat */
	FIELD_SYMBOL,   /* a string_id: a kernel symbol */
	FIELD_STACK,    /* a string_id that leads to frames: see stack.h */
	FIELD_TEXT,     /* a blob of the batch: for text that rarely repeats */
	FIELD_BYTES,    /* a blob of the batch, shown in hexadecimal */
	FIELD_DEVICE,   /* see device_number */
	FIELD_TIME,     /* nanoseconds on the trace's clock */
	FIELD_DURATION, /* nanoseconds */
	FIELD_SIZE,     /* bytes */
	FIELD_RESULT,   /* signed; -4095 to -1 are errors, which text shows by name */
	FIELD_SIGNAL,
	FIELD_LIST, /* a blob of the batch: texts, each ended by a NUL. See list_next */
	FIELD_KINDS,
};

/* Stored in .ktr files too. */
enum field_flag {
	/* Left out of JSON and CSV, rather than null, where it is absent. */
	FIELD_SPARSE = 1,
	/* The row's other fields compress best against the last row with the same value here. */
	FIELD_CONTEXT = 2,
	/* Text shows the value without "name=", and unquoted. */
	FIELD_BARE = 4,
	/* Text leaves it out, as something for programs rather than people. */
	FIELD_QUIET = 8,
	/* No source has it: a stage fills it in, for a consumer that wants it by name. */
	FIELD_DERIVED = 16,
	/* Newer than its type's other columns, so CSV has it after those of all types. */
	FIELD_APPENDED = 32,
};

struct field {
	const char *name;
	enum field_kind kind;
	unsigned flags;
};

#define FIELDS_MAX 64 /* with `stack`, which every type has */
#define TYPES_MAX 16384
#define ALL_FIELDS UINT64_MAX

typedef uint16_t type_id;

struct event_type {
	type_id id;
	const char *name;  /* "syscall.entry", "sched:sched_switch", "syscalls" */
	const char *about; /* one line for `list events`, or NULL */
	/* A type only ever gains fields, so an index stays good. */
	struct field fields[FIELDS_MAX];
	unsigned field_count, stack_field;
	/* For the result of an analysis, the event that opens it; NULL for an event. */
	const struct event_type *origin;

	/* The subscription. A source may skip what is not wanted, and may as well deliver it. */
	bool wanted;
	uint64_t wanted_fields;
	/* How many the whole trace holds, if trace.info.surveyed. */
	uint64_t total;
};

/* The index of a field, or -1. */
int type_field(const struct event_type *type, const char *name);

/* Adds to the subscription. ALL_FIELDS covers later fields too, but no derived ones. */
void type_want(struct event_type *type, uint64_t fields);

static inline uint64_t type_all_fields(const struct event_type *type)
{
	return type->field_count < 64 ? BIT(type->field_count) - 1 : ALL_FIELDS;
}

static inline bool kind_is_name(enum field_kind kind)
{
	return kind == FIELD_STRING || kind == FIELD_SYMBOL || kind == FIELD_STACK;
}

static inline bool kind_is_blob(enum field_kind kind)
{
	return kind == FIELD_TEXT || kind == FIELD_BYTES || kind == FIELD_LIST;
}

static inline bool kind_is_signed(enum field_kind kind)
{
	return kind == FIELD_INT || kind == FIELD_TIME || kind == FIELD_DURATION ||
	       kind == FIELD_RESULT || kind == FIELD_SIGNAL;
}

/* Devices are numbered as inside the kernel, which is not as in stat(2). */
static inline uint64_t device_number(uint32_t major, uint32_t minor)
{
	return (uint64_t)major << 20 | minor;
}

static inline uint32_t device_major(uint64_t device)
{
	return (uint32_t)(device >> 20);
}

static inline uint32_t device_minor(uint64_t device)
{
	return device & 0xfffff;
}
