/* Turns records into the events of a batch. Each decode_*.c has one family of records. */
#pragma once

#include "capture/bpf/arguments.h"
#include "capture/bpf/paths.h"
#include "capture/bpf/settings.h"
#include "capture/bpf/threads.h"
#include "capture/engine.h"
#include "event/wakeup.h"
#include "symbols/symbols.h"

#define RECENT_TRANSFERS 64

/* The bytes of a file that a call has read or written. */
struct file_transfer {
	uint64_t inode;
	int64_t start, end, time;
};

struct decoder {
	struct trace *trace;
	const struct settings *settings;
	uint64_t events, stacks; /* masks of type ids */
	struct threads threads;
	struct paths paths;
	struct arguments arguments;
	struct wakings wakings;
	struct symbols *symbols;         /* only if there are stacks */
	struct counters *counters;       /* only if calls are filtered */
	struct disks *disks;             /* only if block I/O is followed */
	struct user_stacks *user_stacks; /* only if there are any */
	string_id call_names[CALL_ABIS][CALL_NUMBERS];
	struct file_transfer recent_transfers[RECENT_TRANSFERS]; /* by inode */

	/* Where the record at hand goes, and where it came from. */
	struct batch *batch;
	int64_t time;
	unsigned ring;
};

typedef void decode_fn(struct decoder *decoder, const struct record *record);

decode_fn decode_call_entry, decode_call_return, decode_file_entry, decode_file_return,
	decode_open_failed, decode_argument;
decode_fn decode_counter, decode_call_began;
decode_fn decode_user_stack, decode_stack_page, decode_user_mapping, decode_wait_stack;
decode_fn decode_task, decode_fork, decode_exec, decode_rename, decode_exit;
decode_fn decode_switch, decode_waking, decode_wakeup, decode_sleeper, decode_event;
decode_fn decode_pages, decode_file_path, decode_run, decode_queue, decode_remap, decode_split,
	decode_getrq, decode_merge, decode_bio_complete, decode_absorb, decode_dispatch,
	decode_complete, decode_request_remap, decode_plugging;

struct record_decoder {
	decode_fn *decode;
	uint64_t events; /* those that take their backtrace from it */
};

/* By kind of record. RECORD_LOST has none, as it is the engine's business. */
extern const struct record_decoder decoders[RECORD_KINDS];

void decoder_init(struct decoder *decoder, const struct engine_context *context,
		  const struct settings *settings);
void decoder_free(struct decoder *decoder);
void decoder_keep(struct decoder *decoder);

/* Adds the process.snapshot of a thread that the task iterator found. */
void decode_snapshot(struct decoder *decoder, const struct thread_facts *info, string_id cgroup);

static inline bool decoder_wants(const struct decoder *decoder, type_id type)
{
	return decoder->events & BIT(type);
}

static inline bool record_has(const struct record *record, enum record_flag flag)
{
	return label_flags(record->label) & flag;
}

/* The bytes of a record from `field` on, without its backtrace. */
static inline size_t record_bytes_from(const struct record *record, const void *field)
{
	size_t size = record->size - (record_has(record, RECORD_STACK) ? STACK_BYTES : 0);

	return size - (size_t)((const char *)field - (const char *)record);
}

static inline struct thread *decoder_thread(struct decoder *decoder, const struct record *record)
{
	return threads_get(&decoder->threads, label_tid(record->label));
}

/* The running task. */
task_info_id decoder_task_info(struct decoder *decoder, const struct record *record);

/* The name of a system call of the native or the 32-bit interface. */
string_id decoder_call_name(struct decoder *decoder, bool compat, uint32_t number);
/* The stack of these kernel addresses, without the frames of the tracing itself. */
string_id decoder_stack(struct decoder *decoder, const uint64_t *frames, size_t count);
/* The same for a record's backtrace; STRING_EMPTY if it has none. */
string_id decoder_record_stack(struct decoder *decoder, const struct record *record);
void decoder_set_stack(struct decoder *decoder, const struct record *record, type_id type,
		       struct row row);

void decoder_set_user_stack(struct decoder *decoder, const struct record *record, type_id type,
			    struct row row);

/* Adds an event at the record's time and CPU. */
static inline struct row decoder_add(struct decoder *decoder, const struct record *record,
				     type_id type, task_info_id task_info)
{
	struct row row = batch_add(decoder->batch, type, decoder->time, record->cpu, task_info);

	if (UNLIKELY(record_has(record, RECORD_STACK)))
		decoder_set_stack(decoder, record, type, row);
	if (UNLIKELY(decoder->user_stacks))
		decoder_set_user_stack(decoder, record, type, row);
	return row;
}

static inline void row_set_name(struct row row, unsigned field, string_id name)
{
	if (name != STRING_EMPTY)
		row_set(row, field, name);
}
