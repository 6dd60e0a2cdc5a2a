/*
 * The mapping from the kernel's tracepoints to the built-in events, as tables. A row names the
 * fields that it reads, and they are looked up once, in the format that came with the records.
 */
#pragma once

#include "event/wakeup.h"
#include "ftrace/builtins.h"
#include "ftrace/saved.h"

#define MAPPING_FIELDS 8

/* The last system call record of a CPU. */
struct last_syscall {
	const struct mapping *mapping;
	int32_t tid;
	uint64_t number;
};

/* The last sign of what a CPU's interrupt is for. */
struct interrupt_hint {
	struct wake_source source;
	int64_t time;
};

/* What the rows remember, across all formats. Names are caches, which a sweep drops. */
struct mapping_memory {
	struct ftrace_saved *saved;
	string_id syscall_names[SYSCALL_NUMBERS];
	VECTOR(struct last_syscall) last_syscalls;
	struct map born;      /* the tids whose fork was seen, to an enum birth */
	struct map disks;     /* what is known of block devices: see map_block.c */
	struct map irq_names; /* by CPU, of the handler that runs there */
	VECTOR(struct interrupt_hint) interrupts; /* by CPU */
	struct wakings wakings;
};

/* A row bound to a format. */
struct mapped {
	const struct mapping *mapping;
	const struct ftrace_context *context;
	const struct ftrace_format *format;
	struct mapping_memory *memory;
	const struct event_type *type;
	const struct ftrace_field *fields[MAPPING_FIELDS]; /* NULL for one that is absent */
	struct map cache;                                  /* the row's own; a sweep clears it */
};

enum mapping_flag {
	MAPPING_OPTIONAL = 1, /* as in ftrace_origin */
	MAPPING_UNLISTED = 2, /* understood in files, but not among ftrace_origins */
	MAPPING_ALWAYS = 4,   /* it learns from the record, so it runs even if it is not wanted */
	MAPPING_SYMBOLS = 8,
};

struct mapping {
	type_id type;
	const char *system, *name; /* the name may be a glob */
	/* Returns false to leave the record under the kernel's name, as it repeats another. */
	bool (*decode)(struct mapped *mapped, const struct ftrace_record *record,
		       struct batch *batch);
	/* "a|b" is whichever exists. With '?' in front, the row can do without the field. */
	const char *fields[MAPPING_FIELDS];
	unsigned flags;
};

/* Each ends in a row without a system. */
extern const struct mapping syscall_mappings[], task_mappings[], sched_mappings[], block_mappings[],
	system_mappings[], function_mappings[];

/* NULL if no row takes the format. */
struct mapped *mapped_create(struct mapping_memory *memory, const struct ftrace_format *format);
void mapped_destroy(struct mapped *mapped);
/* Drops all names. */
void mapping_memory_forget(struct mapping_memory *memory);
void mapping_memory_free(struct mapping_memory *memory);

/* The interrupt on the record's CPU is of this kind from now on; CONTEXT_UNKNOWN if of none. */
void mapped_note_interrupt(struct mapped *mapped, const struct ftrace_record *record,
			   enum wake_context context, uint32_t device);
/* In whose name the record was written. */
struct wake_source mapped_wake_source(struct mapped *mapped, const struct ftrace_record *record);

static inline bool mapped_wanted(const struct mapped *mapped)
{
	return mapped->type->wanted && !mapped->context->raw;
}

static inline struct row mapped_add(const struct mapped *mapped, const struct ftrace_record *record,
				    struct batch *batch)
{
	return ftrace_add(batch, mapped->mapping->type, record);
}

static inline uint64_t mapped_number(const struct mapped *mapped,
				     const struct ftrace_record *record, unsigned field)
{
	return ftrace_number(record, mapped->fields[field]);
}

static inline string_id mapped_name(const struct mapped *mapped, const struct ftrace_record *record,
				    unsigned field)
{
	return ftrace_name(mapped->context->trace, record, mapped->fields[field]);
}

/* Copies a number, unless the record lacks it. */
static inline void mapped_copy(const struct mapped *mapped, const struct ftrace_record *record,
			       unsigned field, struct row row, unsigned to)
{
	if (ftrace_has(record, mapped->fields[field]))
		row_set(row, to, mapped_number(mapped, record, field));
}

static inline int32_t mapped_tid(const struct mapped *mapped, const struct ftrace_record *record,
				 unsigned field)
{
	return (int32_t)mapped_number(mapped, record, field);
}

static inline task_info_id mapped_task(struct mapped *mapped, const struct ftrace_record *record,
				       int32_t tid)
{
	return saved_task_info(mapped->memory->saved, tid, record->cpu, record->time);
}
