/* What the families of records share. */
#include "capture/bpf/decoder.h"

#include "capture/bpf/counters.h"
#include "capture/bpf/disks.h"
#include "capture/bpf/user_stacks.h"

static void decode_path(struct decoder *decoder, const struct record *record)
{
	paths_add(&decoder->paths, decoder->ring, (const struct path_record *)record);
}

const struct record_decoder decoders[RECORD_KINDS] = {
	[RECORD_CALL_ENTRY] = { decode_call_entry, EVENT_BIT(SYSCALL_ENTRY) },
	[RECORD_CALL_RETURN] = { decode_call_return, EVENT_BIT(SYSCALL_RETURN) | FILE_EVENTS },
	[RECORD_FILE_ENTRY] = { decode_file_entry, EVENT_BIT(SYSCALL_ENTRY) },
	[RECORD_FILE_RETURN] = { decode_file_return, EVENT_BIT(SYSCALL_RETURN) | FILE_EVENTS },
	[RECORD_OPEN_FAILED] = { decode_open_failed,
				 EVENT_BIT(SYSCALL_RETURN) | EVENT_BIT(FILE_OPEN) },
	[RECORD_PATH] = { decode_path },
	[RECORD_TASK] = { decode_task },
	[RECORD_FORK] = { decode_fork, EVENT_BIT(PROCESS_FORK) },
	[RECORD_EXEC] = { decode_exec, EVENT_BIT(PROCESS_EXEC) },
	[RECORD_RENAME] = { decode_rename, EVENT_BIT(PROCESS_RENAME) },
	[RECORD_EXIT] = { decode_exit, EVENT_BIT(PROCESS_EXIT) },
	[RECORD_SWITCH] = { decode_switch, EVENT_BIT(SCHED_SWITCH) },
	[RECORD_WAKING] = { decode_waking, EVENT_BIT(SCHED_WAKEUP) },
	[RECORD_WAKEUP] = { decode_wakeup },
	[RECORD_SLEEPER] = { decode_sleeper },
	[RECORD_EVENT] = { decode_event },
	[RECORD_ARGUMENT] = { decode_argument },
	[RECORD_COUNTER] = { decode_counter },
	[RECORD_CALL_BEGAN] = { decode_call_began },
	[RECORD_USER_STACK] = { decode_user_stack },
	[RECORD_STACK_PAGE] = { decode_stack_page },
	[RECORD_WAIT_STACK] = { decode_wait_stack },
	[RECORD_USER_MAPPING] = { decode_user_mapping },
	[RECORD_DIRTY] = { decode_pages },
	[RECORD_DEVICE_DIRTY] = { decode_pages },
	[RECORD_TRUNCATE] = { decode_pages },
	[RECORD_FILE_PATH] = { decode_file_path },
	[RECORD_RUN] = { decode_run },
	[RECORD_QUEUE] = { decode_queue, EVENT_BIT(BLOCK_QUEUE) | EVENT_BIT(BLOCK_EXTENT) },
	[RECORD_REMAP] = { decode_remap, EVENT_BIT(BLOCK_REMAP) },
	[RECORD_SPLIT] = { decode_split, EVENT_BIT(BLOCK_SPLIT) },
	[RECORD_GETRQ] = { decode_getrq, EVENT_BIT(BLOCK_GETRQ) },
	[RECORD_BACKMERGE] = { decode_merge, EVENT_BIT(BLOCK_BACKMERGE) },
	[RECORD_FRONTMERGE] = { decode_merge, EVENT_BIT(BLOCK_FRONTMERGE) },
	[RECORD_BIO_COMPLETE] = { decode_bio_complete, EVENT_BIT(BLOCK_COMPLETE) },
	[RECORD_ABSORB] = { decode_absorb, EVENT_BIT(BLOCK_BACKMERGE) },
	[RECORD_INSERT] = { decode_dispatch, EVENT_BIT(BLOCK_INSERT) },
	[RECORD_ISSUE] = { decode_dispatch, EVENT_BIT(BLOCK_ISSUE) },
	[RECORD_REQUEUE] = { decode_dispatch, EVENT_BIT(BLOCK_REQUEUE) },
	[RECORD_COMPLETE] = { decode_complete, EVENT_BIT(BLOCK_COMPLETE) },
	[RECORD_REQUEST_REMAP] = { decode_request_remap, EVENT_BIT(BLOCK_REMAP) },
	[RECORD_PLUG] = { decode_plugging, EVENT_BIT(BLOCK_PLUG) },
	[RECORD_UNPLUG] = { decode_plugging, EVENT_BIT(BLOCK_UNPLUG) },
};

void decoder_init(struct decoder *decoder, const struct engine_context *context,
		  const struct settings *settings)
{
	*decoder = (struct decoder){
		.trace = context->trace,
		.settings = settings,
		.events = settings->events,
		.stacks = settings->event_stacks,
		.threads = { .trace = context->trace, .tasks = context->tasks },
	};
	paths_init(&decoder->paths, context->trace, settings->ring_count);
	if (decoder->stacks || decoder_wants(decoder, EVENT_WAIT_STATE)) {
		decoder->symbols = symbols_create(context->trace);
		symbols_load_running(decoder->symbols);
	}
}

void decoder_free(struct decoder *decoder)
{
	threads_free(&decoder->threads);
	paths_free(&decoder->paths);
	if (decoder->counters)
		counters_destroy(decoder->counters);
	arguments_free(&decoder->arguments);
	wakings_free(&decoder->wakings);
	if (decoder->user_stacks)
		user_stacks_destroy(decoder->user_stacks);
	if (decoder->disks)
		disks_destroy(decoder->disks);
	if (decoder->symbols)
		symbols_destroy(decoder->symbols);
}

void decoder_keep(struct decoder *decoder)
{
	threads_keep(&decoder->threads);
	paths_keep(&decoder->paths);
	arguments_keep(&decoder->arguments);
	wakings_keep(&decoder->wakings, decoder->trace);
	if (decoder->user_stacks)
		user_stacks_keep(decoder->user_stacks);
	if (decoder->disks)
		disks_keep(decoder->disks);
	memset(decoder->call_names, 0, sizeof(decoder->call_names));
	if (decoder->symbols)
		symbols_forget_names(decoder->symbols);
}

task_info_id decoder_task_info(struct decoder *decoder, const struct record *record)
{
	if (record_has(record, RECORD_NO_TASK))
		return TASK_INFO_NONE;
	if (!label_tid(record->label))
		return tasks_current(decoder->threads.tasks, 0, record->cpu);
	return decoder_thread(decoder, record)->task_info;
}

/* The innermost frames are the tracing itself: the program, and what leads from the tracepoint. */
static size_t tracing_frames(struct symbols *symbols, struct trace *trace, const uint64_t *frames,
			     size_t count)
{
	static const char *const prefixes[] = { "bpf_trace_run", "__bpf_trace_", "__traceiter_" };
	const size_t deepest = 8;
	size_t skipped = 0;

	for (size_t i = 0; i < MIN(count, deepest); i++) {
		const char *name =
			trace_string(trace, symbols_name(symbols, frames[i], NULL))->text;

		for (size_t k = 0; name[0] && k < ARRAY_COUNT(prefixes); k++)
			if (!strncmp(name, prefixes[k], strlen(prefixes[k])))
				skipped = i + 1;
	}
	return skipped;
}

string_id decoder_stack(struct decoder *decoder, const uint64_t *frames, size_t count)
{
	size_t skipped = tracing_frames(decoder->symbols, decoder->trace, frames, count);

	if (!count)
		return STRING_EMPTY;
	if (count == STACK_FRAMES)
		return symbols_cut_stack(decoder->symbols, frames + skipped, count - skipped);
	return symbols_stack(decoder->symbols, frames + skipped, count - skipped);
}

string_id decoder_record_stack(struct decoder *decoder, const struct record *record)
{
	if (!record_has(record, RECORD_STACK))
		return STRING_EMPTY;
	const uint64_t *frames = (const void *)((const char *)record + record->size - STACK_BYTES);
	size_t count = 0;

	while (count < STACK_FRAMES && frames[count])
		count++;
	return decoder_stack(decoder, frames, count);
}

void decoder_set_stack(struct decoder *decoder, const struct record *record, type_id type,
		       struct row row)
{
	if (decoder->stacks & BIT(type))
		row_set_name(row, trace_type(decoder->trace, type)->stack_field,
			     decoder_record_stack(decoder, record));
}
