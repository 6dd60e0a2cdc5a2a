/*
 * Draws each task's track.
 *
 * A slice is written when its call returns, so inner slices precede outer ones in the file, and
 * Perfetto would nest two that begin at one time the wrong way round. Each edge on a track
 * therefore gets a stamp: its time, or 1 ns after the edge before it if that is later.
 *
 * The stages pair the calls. This holds only the stamps, those of functions by the depth that the
 * stage gives. An entry whose place is taken before it has a result is drawn as an instant.
 */
#include "export/perfetto/threads.h"

#include "select/subject.h"

#define ARROWS_MAX 256 /* from one call */

struct call {
	int64_t time, stamp;
	int64_t not_before; /* where its slice begins if it straddles a system call's return */
	string_id name;
	bool open, selected;
};

struct arrow {
	int64_t time;
	uint64_t number;
};

struct thread {
	track_id track;
	task_info_id task_info, described;
	int32_t pid, tid; /* as first described: a track cannot change them */
	int64_t last_stamp;
	bool exited, unfinished;

	struct call syscall;
	uint64_t args[SYSCALL_ARGS];
	uint8_t args_present;
	string_id path; /* from the file event of the last call, which then is not drawn itself */
	VECTOR(struct call) functions;
	VECTOR(struct arrow) arrows;
};

struct threads {
	struct packets *packets;
	struct trace *trace;
	VECTOR(struct thread) by_slot;
	struct map process_tracks; /* by pid */
	struct map slots_by_task;
	bool any_syscall_entered, any_function_returned;
	uint64_t last_arrow;
	string_id unfinished, read;
};

struct threads *threads_create(struct packets *packets)
{
	struct threads *threads = NEW(struct threads);

	threads->packets = packets;
	threads->trace = packets->trace;
	threads->unfinished = trace_name(packets->trace, "unfinished");
	threads->read = trace_name(packets->trace, "read");
	return threads;
}

void threads_destroy(struct threads *threads)
{
	for (size_t i = 0; i < threads->by_slot.count; i++) {
		VECTOR_FREE(threads->by_slot.items[i].functions);
		VECTOR_FREE(threads->by_slot.items[i].arrows);
	}
	VECTOR_FREE(threads->by_slot);
	map_free(&threads->process_tracks);
	map_free(&threads->slots_by_task);
	free(threads);
}

static void describe(struct threads *threads, struct thread *thread, int64_t time)
{
	const struct task_info *task_info = trace_task_info(threads->trace, thread->task_info);
	struct packets *packets = threads->packets;

	thread->described = thread->task_info;
	if (!thread->track) {
		thread->tid = task_info->tid;
		thread->pid = subject_pid(task_info);
		/* Perfetto has one thread 0, but the CPUs' idle tasks run side by side. */
		thread->track =
			task_info->tid > 0
				? ++packets->last_track
				: track_add(packets, 0, task_info->tid ? "No task" : "Idle tasks",
					    NULL);
	}
	if (thread->tid <= 0)
		return;
	uint64_t *process = map_at(&threads->process_tracks, (uint64_t)thread->pid, 0);
	bool is_new = !*process;

	if (is_new)
		*process = ++packets->last_track;
	if (is_new || thread->tid == thread->pid)
		track_describe_task(packets, *process, time, thread->pid, ID_UNKNOWN,
				    task_info->comm);
	track_describe_task(packets, thread->track, time, thread->pid, thread->tid,
			    task_info->comm);
}

static inline track_id track_of(struct threads *threads, struct thread *thread, int64_t time)
{
	if (UNLIKELY(!thread->track || thread->described != thread->task_info))
		describe(threads, thread, time);
	return thread->track;
}

static inline int64_t next_stamp(struct thread *thread, int64_t time)
{
	thread->last_stamp = MAX(time, saturating_add(thread->last_stamp, 1));
	return thread->last_stamp;
}

static void add_arrows(struct threads *threads, struct thread *thread, int64_t since)
{
	for (size_t i = 0; i < thread->arrows.count; i++)
		if (thread->arrows.items[i].time >= since)
			event_arrow_from(threads->packets, thread->arrows.items[i].number);
	thread->arrows.count = 0;
}

static inline int64_t slice_begin(const struct call *call)
{
	return MAX(call->stamp, call->not_before);
}

/* Leaves the event open for more details. */
static void open_call(struct threads *threads, struct thread *thread, const struct call *call,
		      enum track_event_type type)
{
	struct packets *packets = threads->packets;
	int64_t begin = type == PB_INSTANT ? call->stamp : slice_begin(call);

	event_open(packets, type, track_of(threads, thread, begin), begin, call->name);
	if (call != &thread->syscall)
		return;
	EACH_BIT(arg, thread->args_present)
		event_field(packets, EVENT_SYSCALL_ENTRY, SYSCALL_ARG0 + arg, thread->args[arg]);
	if (thread->path)
		event_field(packets, EVENT_FILE_READ, FILE_PATH, thread->path);
	add_arrows(threads, thread, call->time);
}

static void abandon(struct threads *threads, struct thread *thread, struct call *call)
{
	if (call->open && call->selected) {
		open_call(threads, thread, call, PB_INSTANT);
		event_close(threads->packets);
	}
	call->open = false;
}

static void abandon_functions(struct threads *threads, struct thread *thread, size_t keep)
{
	for (size_t i = keep; i < thread->functions.count; i++)
		abandon(threads, thread, &thread->functions.items[i]);
	thread->functions.count = MIN(thread->functions.count, keep);
}

static inline struct thread *thread_of(struct threads *threads, const struct batch *batch,
				       uint32_t event)
{
	task_info_id task_info = batch->task_info[event];
	struct thread *thread =
		VECTOR_AT(threads->by_slot, trace_task_info(threads->trace, task_info)->slot);

	/* A result is stamped with the task as it was at the entry, perhaps under an older name. */
	if (event < batch->first_result)
		thread->task_info = task_info;
	return thread;
}

static inline struct call call_at(struct thread *thread, const struct batch *batch, uint32_t event,
				  unsigned name_field, bool selected)
{
	return (struct call){
		.time = batch->time[event],
		.stamp = next_stamp(thread, batch->time[event]),
		.name = (string_id)row_get(batch_row(batch, event), name_field),
		.open = true,
		.selected = selected,
	};
}

void threads_enter_syscall(struct threads *threads, const struct batch *batch, uint32_t event,
			   bool selected)
{
	struct thread *thread = thread_of(threads, batch, event);
	struct row row = batch_row(batch, event);

	abandon(threads, thread, &thread->syscall);
	threads->any_syscall_entered = true;
	thread->syscall = call_at(thread, batch, event, SYSCALL_NAME, selected);
	thread->path = STRING_EMPTY;
	thread->arrows.count = 0;
	thread->args_present = row_present(row) >> SYSCALL_ARG0 & (BIT(SYSCALL_ARGS) - 1);
	EACH_BIT(arg, thread->args_present)
		thread->args[arg] = row_value(row, SYSCALL_ARG0 + arg);
}

static inline void draw_result(struct threads *threads, struct thread *thread,
			       const struct call *call, int64_t end, const struct batch *batch,
			       uint32_t result, unsigned ret_field)
{
	struct row row = batch_row(batch, result);

	open_call(threads, thread, call, PB_SLICE_BEGIN);
	if (row_has(row, ret_field))
		event_field(threads->packets, batch->type[result], ret_field,
			    row_value(row, ret_field));
	event_close(threads->packets);
	slice_end(threads->packets, thread->track, end);
}

static inline int64_t end_of(const struct batch *batch, uint32_t result, unsigned duration_field)
{
	return saturating_add(batch->time[result],
			      (int64_t)row_get(batch_row(batch, result), duration_field));
}

/* Functions that began after `stamp` and outlive a slice are drawn from that slice's end on. */
static inline void cut_open_functions(struct thread *thread, int64_t stamp)
{
	size_t first = thread->functions.count;

	while (first && slice_begin(&thread->functions.items[first - 1]) > stamp)
		first--;
	for (size_t i = first; i < thread->functions.count; i++)
		thread->functions.items[i].not_before = next_stamp(thread, thread->last_stamp);
}

/* A file event follows the return that it is about. */
static inline string_id path_of_call(const struct batch *batch, uint32_t result)
{
	uint32_t last = batch->ended_by[result], next = last + 1;

	if (last == NO_EVENT || next >= batch->first_result ||
	    batch->type[next] < EVENT_FILE_OPEN || batch->type[next] > EVENT_FILE_SYNC ||
	    batch->task_info[next] != batch->task_info[last])
		return STRING_EMPTY;
	return (string_id)row_get(batch_row(batch, next), FILE_PATH);
}

void threads_leave_syscall(struct threads *threads, const struct batch *batch, uint32_t result,
			   bool selected)
{
	struct thread *thread = thread_of(threads, batch, result);

	if (!thread->syscall.open)
		return;
	thread->syscall.open = false;
	int64_t end = next_stamp(thread, end_of(batch, result, SYSCALLS_DURATION));

	if (!selected)
		return;
	thread->path = path_of_call(batch, result);
	draw_result(threads, thread, &thread->syscall, end, batch, result, SYSCALLS_RET);
	cut_open_functions(thread, thread->syscall.stamp);
}

void threads_enter_function(struct threads *threads, const struct batch *batch, uint32_t event,
			    bool selected)
{
	struct thread *thread = thread_of(threads, batch, event);

	abandon_functions(threads, thread, row_get(batch_row(batch, event), FUNC_ENTRY_DEPTH));
	*VECTOR_ADD(thread->functions) = call_at(thread, batch, event, FUNC_FUNCTION, selected);
}

/* A trace of returns alone, each with its own duration, has such calls. */
static void draw_without_entry(struct threads *threads, struct thread *thread,
			       const struct batch *batch, uint32_t result)
{
	const struct call call = {
		.time = batch->time[result],
		.stamp = batch->time[result],
		.name = (string_id)row_get(batch_row(batch, result), CALLS_FUNCTION),
	};

	draw_result(threads, thread, &call, end_of(batch, result, CALLS_DURATION), batch, result,
		    CALLS_RET);
}

void threads_leave_function(struct threads *threads, const struct batch *batch, uint32_t result,
			    bool selected)
{
	struct thread *thread = thread_of(threads, batch, result);
	size_t depth = row_get(batch_row(batch, result), CALLS_DEPTH);

	threads->any_function_returned = true;
	if (selected && !row_has(batch_row(batch, result), CALLS_DEPTH)) {
		draw_without_entry(threads, thread, batch, result);
		return;
	}
	if (depth >= thread->functions.count ||
	    thread->functions.items[depth].time != batch->time[result])
		return;
	abandon_functions(threads, thread, depth + 1);
	struct call *call = &thread->functions.items[--thread->functions.count];
	int64_t end = next_stamp(thread, end_of(batch, result, CALLS_DURATION));

	/* The function in which a system call's entry is traced returns before that call does. */
	if (thread->syscall.open && thread->syscall.stamp > slice_begin(call))
		end = thread->syscall.stamp;
	if (selected)
		draw_result(threads, thread, call, end, batch, result, CALLS_RET);
}

void threads_exit(struct threads *threads, const struct batch *batch, uint32_t event)
{
	struct thread *thread = thread_of(threads, batch, event);

	abandon(threads, thread, &thread->syscall);
	thread->exited = true;
}

void threads_note_unfinished(struct threads *threads, const struct batch *batch, uint32_t result)
{
	thread_of(threads, batch, result)->unfinished = true;
}

void threads_describe(struct threads *threads, const struct batch *batch, uint32_t event)
{
	track_of(threads, thread_of(threads, batch, event), batch->time[event]);
}

void threads_add_instant(struct threads *threads, const struct batch *batch, uint32_t event)
{
	struct packets *packets = threads->packets;
	track_id track = track_of(threads, thread_of(threads, batch, event), batch->time[event]);
	uint64_t function = batch->type[event] == EVENT_FUNC_ENTRY
				    ? row_get(batch_row(batch, event), FUNC_FUNCTION)
				    : STRING_EMPTY;

	event_open(packets, PB_INSTANT, track, batch->time[event],
		   function ? (string_id)function : packets_type_name(packets, batch->type[event]));
	event_fields(packets, batch, event, function ? BIT(FUNC_FUNCTION) : 0);
	event_close(packets);
}

void threads_add_file(struct threads *threads, const struct batch *batch, uint32_t event)
{
	struct packets *packets = threads->packets;
	struct thread *thread = thread_of(threads, batch, event);
	struct row row = batch_row(batch, event);
	int64_t duration = (int64_t)row_get(row, FILE_DURATION);
	int64_t begin = wrapping_sub(batch->time[event], duration);

	if (thread->path) {
		thread->path = STRING_EMPTY;
		return;
	}
	if (duration <= 0 || begin <= thread->last_stamp || thread->syscall.open) {
		threads_add_instant(threads, batch, event);
		return;
	}
	event_open(packets, PB_SLICE_BEGIN, track_of(threads, thread, begin), begin,
		   packets_type_name(packets, batch->type[event]));
	event_fields(packets, batch, event, BIT(FILE_DURATION));
	add_arrows(threads, thread, begin);
	event_close(packets);
	slice_end(packets, thread->track, next_stamp(thread, batch->time[event]));
}

uint64_t threads_start_arrow(struct threads *threads, const struct batch *batch, uint32_t event)
{
	struct thread *thread = thread_of(threads, batch, event);
	/* Without system calls, a file.read tells only afterwards that the task was in one. */
	bool may_be_in_read = !threads->any_syscall_entered &&
			      row_get(batch_row(batch, event), BLOCK_OP) == threads->read &&
			      (!threads->trace->info.surveyed ||
			       trace_type(threads->trace, EVENT_FILE_READ)->total);

	if ((!thread->syscall.open && !may_be_in_read) || thread->arrows.count == ARROWS_MAX)
		return 0;
	*VECTOR_ADD(thread->arrows) = (struct arrow){ batch->time[event], ++threads->last_arrow };
	return threads->last_arrow;
}

uint64_t threads_new_arrow(struct threads *threads)
{
	return ++threads->last_arrow;
}

void threads_meet(struct threads *threads, const struct batch *batch, uint32_t event)
{
	const struct task_info *task = trace_task_info(threads->trace, batch->task_info[event]);

	thread_of(threads, batch, event);
	if (task->tid > 0)
		*map_at(&threads->slots_by_task, task->task, 0) = task->slot;
}

track_id threads_task_track(struct threads *threads, uint64_t task, int64_t time)
{
	const uint64_t *slot = map_find(&threads->slots_by_task, task, 0);

	return slot ? track_of(threads, &threads->by_slot.items[*slot], time) : 0;
}

track_id threads_process_track(struct threads *threads, const struct batch *batch, uint32_t event)
{
	struct thread *thread = thread_of(threads, batch, event);

	if (!thread->task_info)
		thread->task_info = batch->task_info[event];
	track_of(threads, thread, batch->time[event]);
	const uint64_t *process = map_find(&threads->process_tracks, (uint64_t)thread->pid, 0);

	return process ? *process : 0;
}

static void draw_unfinished(struct threads *threads, struct thread *thread, struct call *call,
			    int64_t end)
{
	if (!call->open || !call->selected)
		return;
	open_call(threads, thread, call, PB_SLICE_BEGIN);
	event_detail(threads->packets, threads->unfinished, FIELD_BOOL, true);
	event_close(threads->packets);
	slice_end(threads->packets, thread->track, end);
}

void threads_finish(struct threads *threads, const struct pipeline *pipeline, int64_t end)
{
	for (size_t slot = 0; slot < threads->by_slot.count; slot++) {
		struct thread *thread = &threads->by_slot.items[slot];
		int64_t stamp = next_stamp(thread, end);

		if (!thread->unfinished)
			abandon(threads, thread, &thread->syscall);
		/* Where nothing ever returns, returns were not recorded. */
		if (!threads->any_function_returned || thread->exited)
			abandon_functions(threads, thread, 0);
		abandon_functions(threads, thread, functions_open_in(pipeline, (uint32_t)slot));
		draw_unfinished(threads, thread, &thread->syscall, stamp);
		for (size_t i = 0; i < thread->functions.count; i++)
			draw_unfinished(threads, thread, &thread->functions.items[i], stamp);
	}
}
