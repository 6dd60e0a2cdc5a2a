/*
 * The hook for turning one kind of record into built-in events. When the first record of a format
 * comes, each registered mapper is asked for a handler. Without one, and always with --raw, the
 * record becomes a `system:name` event with the kernel's own fields.
 */
#pragma once

#include "arch/arch.h"
#include "base/registry.h"
#include "event/batch.h"
#include "event/tasks.h"
#include "ftrace/format.h"
#include "symbols/symbols.h"

struct btf;

/* The machine that wrote the records. */
struct ftrace_abi {
	bool big_endian;
	unsigned long_size; /* the kernel's: 4 or 8 */
	/* Without it, system calls are named only where the tracepoint's name says it. */
	const struct arch *arch;
};

/* All that it points to outlives the decoder. */
struct ftrace_context {
	struct trace *trace;
	struct tasks *tasks;
	struct symbols *symbols; /* may be filled later, but before the first record */
	struct ftrace_abi abi;
	bool raw;
	/* Another engine runs ahead: it tells `tasks` of changes, and gives all built-ins but
	 * func.*. */
	bool tasks_known;
	/*
	 * Optional: the constant string at a kernel address, for bprint and for `const char *`
	 * fields, where ftrace_decoder_add_strings did not give it. NULL if it is not known.
	 */
	const char *(*read_string)(void *owner, uint64_t address);
	/* Optional: fills `symbols`, once, when a kind of record first needs them. */
	void (*load_symbols)(void *owner);
	/* Optional: adds more formats, once, when a record comes that has none. */
	void (*load_formats)(void *owner);
	/* Optional: gives a format that was added without fields its fields, before its first use.
	 */
	void (*load_fields)(void *owner, struct ftrace_format *format);
	/* Optional: the types of the kernel itself and of a module, to name raw arguments by. */
	const struct btf *btf;
	const struct btf *(*module_btf)(void *owner, const char *module);
	void *owner;
	const char *excuse; /* why a format may be missing, or NULL */
};

/* The first member of a handler's own state, which is released with free() after `close`. */
struct ftrace_handler {
	/* Adds any number of events. A stack record that follows is attached to the last. */
	void (*decode)(struct ftrace_handler *handler, const struct ftrace_record *record,
		       struct batch *batch);
	/* Optional. Before trace_sweep: marks the names and task_infos that it holds, or drops
	 * them. */
	void (*keep)(struct ftrace_handler *handler);
	/* Optional. */
	void (*close)(struct ftrace_handler *handler);
};

struct ftrace_mapper {
	/* NULL if the format is not this mapper's. Both arguments outlive the handler. */
	struct ftrace_handler *(*bind)(const struct ftrace_context *context,
				       const struct ftrace_format *format);
};

/* Each mapper does REGISTER(ftrace_mappers, its_mapper). */

/* Appends an event with the record's time, CPU and task. */
static inline struct row ftrace_add(struct batch *batch, type_id type,
				    const struct ftrace_record *record)
{
	return batch_add(batch, type, record->time, record->cpu, record->task_info);
}

/*
 * Appends a func.entry with its function, flags and preemption depth, and with its caller unless
 * that address is 0.
 */
struct row ftrace_add_call(const struct ftrace_context *context, struct batch *batch,
			   const struct ftrace_record *record, string_id function, uint64_t caller);

/* A field's text, as a name of the trace. */
static inline string_id ftrace_name(struct trace *trace, const struct ftrace_record *record,
				    const struct ftrace_field *field)
{
	struct cursor text = ftrace_text(record, field);

	return names_add(&trace->names, (const char *)text.at, cursor_left(&text));
}
