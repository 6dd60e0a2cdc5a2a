/*
 * Turns a kernel's trace records into events, given what that kernel says about itself: its
 * formats, constant strings and task names. merge.h feeds it from pages.
 */
#pragma once

#include "ftrace/handler.h"

/* The context is copied. */
struct ftrace_decoder *ftrace_decoder_create(const struct ftrace_context *context);
void ftrace_decoder_destroy(struct ftrace_decoder *decoder);
DEFINE_AUTO(ftrace_decoder_destroy, struct ftrace_decoder)

/*
 * Takes the format over, at any time; the first with an id stays. Those of the system "ftrace"
 * (function, funcgraph_entry, funcgraph_exit, kernel_stack, print, bprint, bputs) are needed like
 * any other.
 */
void ftrace_decoder_add_format(struct ftrace_decoder *decoder, struct ftrace_format *format);
/* The same from the text of a `format` file. */
int ftrace_decoder_parse_format(struct ftrace_decoder *decoder, const char *system,
				struct cursor text, struct error *err);
/* Between batches, as modules come and go. */
void ftrace_decoder_set_symbols(struct ftrace_decoder *decoder, struct symbols *symbols);
/* The text of `printk_formats`. */
void ftrace_decoder_add_strings(struct ftrace_decoder *decoder, struct cursor text);
/*
 * A task's name or thread group as the kernel last saw it, used for a task until the records
 * themselves say better. `comm` may be empty and `pid` ID_UNKNOWN.
 */
void ftrace_decoder_add_task(struct ftrace_decoder *decoder, int32_t tid, int32_t pid,
			     struct cursor comm);
/* The same from the texts of `saved_cmdlines` and `saved_tgids`. */
void ftrace_decoder_add_comms(struct ftrace_decoder *decoder, struct cursor text);
void ftrace_decoder_add_tgids(struct ftrace_decoder *decoder, struct cursor text);

/*
 * For source_ops.declare: defines the `system:name` type of each format so far that matches the
 * glob. While that type is wanted, its records are delivered with the kernel's own fields, beside
 * any built-in event that they map to. Other types are defined when their first record comes.
 * The pattern ".FIELD" defines those that have such a field, and changes nothing in what comes.
 */
int ftrace_decoder_declare(struct ftrace_decoder *decoder, const char *pattern, struct error *err);
/* For the merge: appends the record's events, having filled in its common fields and task_info. */
void ftrace_decode(struct ftrace_decoder *decoder, struct ftrace_record *record,
		   struct batch *batch);
/* Whether the record is a stack, which belongs in the same batch as the record before it. */
bool ftrace_decoder_is_stack(const struct ftrace_decoder *decoder,
			     const struct ftrace_record *record);
/* The batch is about to be handed on, so no stack can be attached to its events any more. */
void ftrace_decoder_end_batch(struct ftrace_decoder *decoder);
const struct ftrace_context *ftrace_decoder_context(const struct ftrace_decoder *decoder);

/* Marks its names and task_infos for trace_sweep, and has `symbols` forget its own. */
void ftrace_decoder_keep(struct ftrace_decoder *decoder);
