/*
 * Pairs each system call's entry with its return, giving `syscalls`, and `unfinished` at the end.
 *
 * A call refers to the row of its entry, for its arguments. The few calls that are open at the end
 * of a batch have that row carried over into a batch of the stage's own.
 */
#include "stages/syscalls.h"

#include "event/wakeup.h"

#define CARRIED (1U << 31) /* in open_call.entry: the rest is an event of `carried` */
#define CARRIED_SLACK 1024

struct slots {
	VECTOR(uint32_t) all;
};

struct syscall_stage {
	struct stage stage;
	bool joins_returns; /* with the file events that follow them */
	VECTOR(struct open_call) by_slot;
	uint32_t generation; /* moves on at each loss */
	bool results, entry_times, unfinished;
	bool notes_switches; /* for a trace whose switches do not name the call */
	uint64_t details;    /* the fields of `syscalls` that every row gets */
	/* Whether the trace has shown that it holds returns, and that it lacks some. */
	bool any_return, any_superseded;

	struct slots open; /* of the calls that were open after the last batch */
	struct batch *carried, *spare;
	struct call_describer describer;

	/* Of the last batch. */
	const struct batch *batch;
	bool had_calls;
	struct slots entered;               /* may have a new open call; some are there twice */
	VECTOR(struct open_call) at_switch; /* by the row of a sched.switch */
	VECTOR(uint32_t) result_entries;    /* by the row of a result */
	struct call_stretches lost;
};

static struct syscall_stage *pairs_of(struct stage *stage)
{
	return CONTAINER_OF(stage, struct syscall_stage, stage);
}

static struct stage *pair_open(struct trace *trace, bool owners)
{
	const struct event_type *result = trace_type(trace, RESULT_SYSCALLS);
	const struct event_type *unfinished = trace_type(trace, RESULT_UNFINISHED);
	bool entry_times =
		trace_type(trace, EVENT_SYSCALL_RETURN)->wanted_fields & BIT(SYSCALL_ENTRY_TIME);

	if (!result->wanted && !unfinished->wanted && !entry_times)
		return NULL;
	struct syscall_stage *pairs = NEW(struct syscall_stage);

	pairs->generation = 1;
	pairs->results = result->wanted;
	pairs->unfinished = unfinished->wanted;
	pairs->entry_times = entry_times;
	pairs->notes_switches = !trace_fact(trace, FACT_WAITS);
	pairs->details = result->wanted_fields & CALL_DETAIL_FIELDS;
	pairs->carried = batch_create(trace);
	pairs->spare = batch_create(trace);
	pairs->describer.trace = trace;
	if (entry_times)
		trace->look_back |= BIT(FOLLOW_CALLS);
	trace_want(trace, EVENT_SYSCALL_ENTRY, BIT(SYSCALL_NAME));
	trace_want(trace, EVENT_SYSCALL_RETURN, BIT(SYSCALL_NAME));
	trace_want(trace, EVENT_PROCESS_EXIT, 0);
	if (result->wanted_fields & BIT(SYSCALLS_RET))
		trace_want(trace, EVENT_SYSCALL_RETURN, BIT(SYSCALL_RET));
	uint64_t details = pairs->details | (unfinished->wanted_fields & CALL_DETAIL_FIELDS);

	if (details)
		call_details_want(trace, details);
	pairs->joins_returns = call_details_use_files(trace);
	return &pairs->stage;
}

/* An exec may change the table of calls, and a signal's return wipes the call's number. */
static bool returns_under_another_name(const struct trace *trace, string_id entry)
{
	const char *name = trace_string(trace, entry)->text;

	return strstr(name, "execve") || strstr(name, "sigreturn");
}

/* Whether the call should return, and has not. A trace may lack the exit of a task that ends. */
static bool awaits_return(const struct syscall_stage *pairs, const struct open_call *call)
{
	return call->generation == pairs->generation &&
	       strncmp(trace_string(pairs->stage.trace, call->name)->text, "exit", 4) != 0;
}

/* In a trace of entries alone, every task's last call would seem to hang. */
static bool has_returns(const struct syscall_stage *pairs)
{
	return pairs->any_return || !pairs->any_superseded;
}

static void cut_off(struct syscall_stage *pairs, struct slots *slots, struct row loss)
{
	for (size_t i = 0; i < slots->all.count; i++) {
		struct open_call *call = &pairs->by_slot.items[slots->all.items[i]];
		int64_t until = call->time;

		if (row_has(loss, LOST_SINCE))
			until = (int64_t)row_value(loss, LOST_SINCE);
		if (awaits_return(pairs, call))
			*VECTOR_ADD(pairs->lost.all) =
				(struct call_stretch){ *call, until, CALL_LOST };
		call->generation = 0;
	}
	slots->all.count = 0;
}

static void take_loss(struct syscall_stage *pairs, const struct batch *batch, uint32_t event)
{
	if (!loss_hits_tasks(batch, event))
		return;
	stage_note_loss(&pairs->stage, batch, event);
	cut_off(pairs, &pairs->open, batch_row(batch, event));
	cut_off(pairs, &pairs->entered, batch_row(batch, event));
	pairs->generation++;
}

/* Columns that the loop reads or fills. A copy by value stays in registers across its stores. */
struct columns {
	uint64_t *present, *name, *ret, *extra;
};

struct all_columns {
	struct columns entries, returns, calls;
};

static struct columns columns_of(struct batch *batch, type_id type, uint32_t more, unsigned ret,
				 unsigned extra)
{
	struct rows *rows = batch_reserve_rows(batch, type, more);

	return (struct columns){ rows->present, rows->columns[SYSCALL_NAME], rows->columns[ret],
				 rows->columns[extra] };
}

static inline string_id name_at(struct columns columns, uint32_t row)
{
	return columns.present[row] & BIT(SYSCALL_NAME) ? (string_id)columns.name[row]
							: STRING_EMPTY;
}

static inline void put_back(struct syscall_stage *pairs, uint32_t slot, struct open_call call)
{
	pairs->by_slot.items[slot] = call;
	if (call.generation && !(call.entry & CARRIED))
		pairs->entered.all.items[pairs->entered.all.count++] = slot;
}

/* Whether an event and the next are the entry and a return of one task. */
static inline bool returns_at_once(const struct batch *batch, size_t entry, task_info_id task_info)
{
	return entry + 1 < batch->first_result && batch->type[entry + 1] == EVENT_SYSCALL_RETURN &&
	       batch->task_info[entry + 1] == task_info &&
	       batch->type[entry] == EVENT_SYSCALL_ENTRY && batch->task_info[entry] == task_info;
}

/*
 * Most calls return before anything else happens, and need no open_call. Pairs a run of those from
 * the event `first` on, as the results from `found` on. Returns how many there were.
 */
static NOT_INLINE uint32_t pair_plain_calls(const struct batch *batch, uint32_t first,
					    const struct all_columns *columns,
					    uint32_t *result_entries, uint32_t found)
{
	const uint64_t whole_return = BIT(SYSCALL_NAME) | BIT(SYSCALL_RET);
	const struct columns entries = columns->entries, returns = columns->returns,
			     calls = columns->calls;
	const struct batch in = *batch;
	const task_info_id task_info = in.task_info[first];
	size_t next = found;

	for (size_t i = first; returns_at_once(&in, i, task_info); i += 2, next++) {
		size_t entry = in.row[i], exit = in.row[i + 1], result = in.count + next;

		if (!(entries.present[entry] & BIT(SYSCALL_NAME)) ||
		    (returns.present[exit] & whole_return) != whole_return ||
		    entries.name[entry] != returns.name[exit])
			break;
		calls.name[next] = entries.name[entry];
		calls.ret[next] = returns.ret[exit];
		calls.extra[next] = (uint64_t)MAX(wrapping_sub(in.time[i + 1], in.time[i]), 0);
		calls.present[next] =
			BIT(SYSCALLS_NAME) | BIT(SYSCALLS_DURATION) | BIT(SYSCALLS_RET);
		result_entries[next] = (uint32_t)entry;
		in.time[result] = in.time[i];
		in.type[result] = RESULT_SYSCALLS;
		in.cpu[result] = in.cpu[i];
		in.task_info[result] = task_info;
		in.ended_by[result] = (uint32_t)i + 1;
		in.row[result] = (uint32_t)next;
	}
	return (uint32_t)next - found;
}

static void pair_events(struct syscall_stage *pairs, struct batch *batch, uint32_t most)
{
	struct columns entries = columns_of(batch, EVENT_SYSCALL_ENTRY, 0, 0, 0);
	struct columns returns =
		columns_of(batch, EVENT_SYSCALL_RETURN, 0, SYSCALL_RET, SYSCALL_ENTRY_TIME);
	struct columns calls =
		columns_of(batch, RESULT_SYSCALLS, most, SYSCALLS_RET, SYSCALLS_DURATION);
	const struct all_columns all = { entries, returns, calls };
	const bool only_results = pairs->results && !pairs->entry_times;
	const struct batch in = *batch;
	const struct syscall_stage state = *pairs;
	const struct task_info *task_infos = in.trace->task_infos.items;
	/* The running task's call is kept here, and put back when another task takes over. */
	struct open_call call = { 0 };
	task_info_id running = TASK_INFO_NONE;
	uint32_t slot = 0, generation = pairs->generation, found = 0;

	for (uint32_t i = 0; i < in.first_result; i++) {
		uint32_t row = in.row[i];

		if (in.task_info[i] != running) {
			running = in.task_info[i];
			put_back(pairs, slot, call);
			slot = task_infos[running].slot;
			call = state.by_slot.items[slot];
		}
		if (in.type[i] == EVENT_SYSCALL_ENTRY) {
			if (UNLIKELY(call.generation == generation))
				pairs->any_superseded = true;
			uint32_t plain = 0;

			if (only_results && running != TASK_INFO_NONE &&
			    returns_at_once(&in, i, running))
				plain = pair_plain_calls(batch, i, &all, state.result_entries.items,
							 found);
			if (plain) {
				call.generation = 0;
				found += plain;
				i += 2 * plain - 1;
				continue;
			}
			if (running != TASK_INFO_NONE)
				call = (struct open_call){ in.time[i], name_at(entries, row),
							   running,    generation,
							   row,        in.cpu[i] };
			continue;
		}
		if (in.type[i] != EVENT_SYSCALL_RETURN) {
			if (in.type[i] == EVENT_SCHED_SWITCH && state.notes_switches) {
				state.at_switch.items[row] = call;
				if (call.generation != generation)
					state.at_switch.items[row].generation = 0;
			} else if (in.type[i] == EVENT_PROCESS_EXIT) {
				call.generation = 0;
			} else if (UNLIKELY(in.type[i] == EVENT_TRACE_LOST)) {
				take_loss(pairs, batch, i);
				generation = pairs->generation;
			}
			continue;
		}
		if (call.generation != generation)
			continue;
		call.generation = 0;
		if (UNLIKELY(name_at(returns, row) != call.name) && name_at(returns, row) &&
		    !returns_under_another_name(in.trace, call.name))
			continue;
		if (state.entry_times) {
			returns.extra[row] = (uint64_t)call.time;
			returns.present[row] |= BIT(SYSCALL_ENTRY_TIME);
		}
		bool has_ret = returns.present[row] & BIT(SYSCALL_RET);
		uint32_t result = in.count + found;

		calls.ret[found] = has_ret ? returns.ret[row] : 0;
		calls.extra[found] = (uint64_t)MAX(wrapping_sub(in.time[i], call.time), 0);
		calls.name[found] = call.name;
		calls.present[found] = BIT(SYSCALLS_NAME) | BIT(SYSCALLS_DURATION) |
				       (has_ret ? BIT(SYSCALLS_RET) : 0);
		state.result_entries.items[found] = call.entry;
		in.time[result] = call.time;
		in.type[result] = RESULT_SYSCALLS;
		in.cpu[result] = call.cpu;
		in.task_info[result] = call.task_info;
		in.ended_by[result] = i;
		in.row[result] = found;
		found += state.results;
	}
	put_back(pairs, slot, call);
	batch->count += found;
	batch_rows(batch, RESULT_SYSCALLS)->count = found;
}

static struct call_events events_of_entry(const struct syscall_stage *pairs, string_id name,
					  uint32_t entry)
{
	if (entry & CARRIED)
		return (struct call_events){ name, pairs->carried,
					     .entry = batch_row(pairs->carried, entry & ~CARRIED) };
	return (struct call_events){ name, pairs->batch,
				     .entry = { batch_rows(pairs->batch, EVENT_SYSCALL_ENTRY),
						entry } };
}

/* A file event follows the return that it is about. */
static struct call_events events_of_result(const struct syscall_stage *pairs,
					   const struct batch *batch, uint32_t result)
{
	struct row row = batch_row(batch, result);
	struct call_events events = events_of_entry(pairs, (string_id)row_value(row, SYSCALLS_NAME),
						    pairs->result_entries.items[row.index]);
	uint32_t last = batch->ended_by[result], next = last + 1;

	events.batch = batch;
	events.returned = batch_row(batch, last);
	if (next < batch->first_result && batch->type[next] >= EVENT_FILE_OPEN &&
	    batch->type[next] <= EVENT_FILE_SYNC && batch->time[next] == batch->time[last] &&
	    batch->task_info[next] == batch->task_info[last])
		events.file = batch_row(batch, next);
	return events;
}

static uint32_t carry(struct syscall_stage *pairs, const struct open_call *call, struct batch *to)
{
	struct call_events events = events_of_entry(pairs, call->name, call->entry);

	row_copy(to, batch_add(to, EVENT_SYSCALL_ENTRY, call->time, call->cpu, call->task_info),
		 events.entry_batch, events.entry, EVENT_SYSCALL_ENTRY);
	return (to->count - 1) | CARRIED;
}

static void list_open_calls(struct syscall_stage *pairs)
{
	struct slots *open = &pairs->open;
	size_t kept = 0;

	for (size_t i = 0; i < open->all.count; i++) {
		const struct open_call *call = &pairs->by_slot.items[open->all.items[i]];

		if (call->generation == pairs->generation && call->entry & CARRIED)
			open->all.items[kept++] = open->all.items[i];
	}
	open->all.count = kept;
	for (size_t i = 0; i < pairs->entered.all.count; i++) {
		uint32_t slot = pairs->entered.all.items[i];
		struct open_call *call = &pairs->by_slot.items[slot];

		if (call->generation != pairs->generation || call->entry & CARRIED)
			continue;
		call->entry = carry(pairs, call, pairs->carried);
		*VECTOR_ADD(open->all) = slot;
	}
}

/* Drops the carried entries of the calls that have ended. */
static void compact(struct syscall_stage *pairs)
{
	struct batch *kept = pairs->spare;

	batch_clear(kept);
	for (size_t i = 0; i < pairs->open.all.count; i++) {
		struct open_call *call = &pairs->by_slot.items[pairs->open.all.items[i]];

		call->entry = carry(pairs, call, kept);
	}
	pairs->spare = pairs->carried;
	pairs->carried = kept;
}

/* A return at the very end of a batch waits for the next, where its file event may be. */
static uint32_t pair_ready(struct stage *stage, const struct batch *batch)
{
	uint32_t last = batch->count - 1;

	if (CONTAINER_OF(stage, struct syscall_stage, stage)->joins_returns && batch->count &&
	    batch->type[last] == EVENT_SYSCALL_RETURN && batch->time[last] == batch->watermark)
		return last;
	return batch->count;
}

static void pair_run(struct stage *stage, struct batch *batch)
{
	struct syscall_stage *pairs = pairs_of(stage);
	uint32_t most = batch_reserve_rows(batch, EVENT_SYSCALL_RETURN, 0)->count;
	uint32_t first = batch->count;

	if (pairs->carried->count > 2 * pairs->open.all.count + CARRIED_SLACK)
		compact(pairs);
	pairs->batch = batch;
	pairs->lost.all.count = 0;
	pairs->entered.all.count = 0;
	pairs->had_calls = most || pairs->open.all.count || batch_has(batch, EVENT_SYSCALL_ENTRY) ||
			   batch_has(batch, EVENT_TRACE_LOST);
	if (!pairs->had_calls)
		return;
	if (most)
		pairs->any_return = true;
	batch_reserve(batch, most);
	(void)VECTOR_AT(pairs->by_slot, stage->trace->slot_count);
	if (pairs->notes_switches)
		(void)VECTOR_AT(pairs->at_switch,
				batch_reserve_rows(batch, EVENT_SCHED_SWITCH, 0)->count);
	(void)VECTOR_AT(pairs->result_entries, most);
	if (pairs->entered.all.capacity <= batch->first_result)
		(void)VECTOR_AT(pairs->entered.all, batch->first_result);
	pairs->entered.all.count = 0;
	pair_events(pairs, batch, most);
	list_open_calls(pairs);
	for (uint32_t i = first; pairs->details && i < batch->count; i++) {
		struct call_events events = events_of_result(pairs, batch, i);

		call_describe(&pairs->describer, &events, pairs->details, batch,
			      batch_row(batch, i));
	}
}

static int by_beginning(const void *a, const void *b)
{
	const struct call_stretch *left = a, *right = b;

	if (left->call.time != right->call.time)
		return COMPARE(left->call.time, right->call.time);
	return COMPARE(left->call.cpu, right->call.cpu);
}

static void add_open_calls(const struct syscall_stage *pairs, int64_t now, int64_t longer_than_ns,
			   struct call_stretches *list)
{
	for (size_t i = 0; has_returns(pairs) && i < pairs->open.all.count; i++) {
		const struct open_call *call = &pairs->by_slot.items[pairs->open.all.items[i]];

		if (wrapping_sub(now, call->time) > longer_than_ns && awaits_return(pairs, call))
			*VECTOR_ADD(list->all) = (struct call_stretch){ *call, now, CALL_OPEN };
	}
}

static void pair_finish(struct stage *stage, struct batch *batch)
{
	struct syscall_stage *pairs = pairs_of(stage);
	struct call_stretches left = { 0 };
	int64_t end = stage->trace->info.end;

	pairs->lost.all.count = 0;
	if (pairs->unfinished)
		add_open_calls(pairs, end, -1, &left);
	VECTOR_SORT(left.all, by_beginning);
	for (size_t i = 0; i < left.all.count; i++) {
		const struct open_call *call = &left.all.items[i].call;

		syscall_add_open(pairs, call, wrapping_sub(end, call->time), RESULT_UNFINISHED,
				 batch);
	}
	VECTOR_FREE(left.all);
}

static bool any_awaited(const struct syscall_stage *pairs, const struct slots *slots,
			struct window window)
{
	for (size_t i = 0; i < slots->all.count; i++) {
		const struct open_call *call = &pairs->by_slot.items[slots->all.items[i]];

		if (window_holds(window, call->time) && awaits_return(pairs, call))
			return true;
	}
	return false;
}

static bool pair_waiting(struct stage *stage, int64_t since, int64_t until)
{
	struct syscall_stage *pairs = pairs_of(stage);
	struct window window = { since, until };

	return (pairs->results || pairs->unfinished) &&
	       (any_awaited(pairs, &pairs->open, window) ||
		any_awaited(pairs, &pairs->entered, window));
}

/* Only a task with no open call is forgotten, so there is nothing to clear under its slot. */
static void pair_keep(struct stage *stage)
{
	struct syscall_stage *pairs = pairs_of(stage);

	compact(pairs);
	batch_keep(pairs->carried);
	call_describer_forget(&pairs->describer);
}

static void pair_close(struct stage *stage)
{
	struct syscall_stage *pairs = pairs_of(stage);

	VECTOR_FREE(pairs->by_slot);
	VECTOR_FREE(pairs->open.all);
	VECTOR_FREE(pairs->entered.all);
	VECTOR_FREE(pairs->at_switch);
	VECTOR_FREE(pairs->result_entries);
	VECTOR_FREE(pairs->lost.all);
	batch_destroy(pairs->carried);
	batch_destroy(pairs->spare);
	call_describer_free(&pairs->describer);
	free(pairs);
}

static const struct stage_ops syscall_stage_ops = {
	.open = pair_open,
	.ready = pair_ready,
	.run = pair_run,
	.finish = pair_finish,
	.waiting = pair_waiting,
	.keep = pair_keep,
	.close = pair_close,
};
REGISTER(stages, syscall_stage_ops);

struct syscall_stage *syscall_stage_of(const struct pipeline *pipeline)
{
	struct stage *stage = pipeline_stage(pipeline, &syscall_stage_ops);

	return stage ? pairs_of(stage) : NULL;
}

const struct open_call *syscall_open_in(const struct syscall_stage *pairs, uint32_t slot)
{
	if (slot >= pairs->by_slot.count)
		return NULL;
	const struct open_call *call = &pairs->by_slot.items[slot];

	return call->generation == pairs->generation ? call : NULL;
}

const struct open_call *syscall_at_switch(const struct syscall_stage *pairs,
					  const struct batch *batch, uint32_t event)
{
	if (!pairs->had_calls || !pairs->notes_switches)
		return NULL;
	const struct open_call *call = &pairs->at_switch.items[batch->row[event]];

	return call->generation ? call : NULL;
}

void syscall_list_long(const struct syscall_stage *pairs, const struct batch *batch, int64_t now,
		       int64_t longer_than_ns, struct call_stretches *list)
{
	list->all.count = 0;
	for (uint32_t i = batch->first_result; i < batch->count; i++) {
		if (batch->type[i] != RESULT_SYSCALLS)
			continue;
		struct row row = batch_row(batch, i);

		if ((int64_t)row_value(row, SYSCALLS_DURATION) <= longer_than_ns)
			continue;
		*VECTOR_ADD(list->all) = (struct call_stretch){
			.call = { .time = batch->time[i],
				  .name = (string_id)row_value(row, SYSCALLS_NAME),
				  .task_info = batch->task_info[i],
				  .entry = pairs->result_entries.items[row.index],
				  .cpu = batch->cpu[i] },
			.until = batch->time[batch->ended_by[i]],
			.fate = CALL_RETURNED,
		};
	}
	for (size_t i = 0; i < pairs->lost.all.count; i++)
		*VECTOR_ADD(list->all) = pairs->lost.all.items[i];
	add_open_calls(pairs, now, longer_than_ns, list);
}

void syscall_entry_details(struct syscall_stage *pairs, const struct open_call *call,
			   struct call_details *details)
{
	struct call_events events = events_of_entry(pairs, call->name, call->entry);

	call_details_read(&pairs->describer, &events, details);
}

struct row syscall_add_open(struct syscall_stage *pairs, const struct open_call *call,
			    int64_t duration_ns, type_id type, struct batch *to)
{
	struct call_events events = events_of_entry(pairs, call->name, call->entry);
	struct row row =
		batch_add_result(to, type, call->time, call->cpu, call->task_info, NO_EVENT);

	row_set(row, SYSCALLS_NAME, call->name);
	row_set(row, SYSCALLS_DURATION, (uint64_t)duration_ns);
	call_describe(&pairs->describer, &events, CALL_DETAIL_FIELDS, to, row);
	return row;
}

struct row syscall_add_returned(struct syscall_stage *pairs, const struct batch *batch,
				uint32_t result, struct batch *to)
{
	struct call_events events = events_of_result(pairs, batch, result);
	struct row row = batch_copy(to, batch, result);

	call_describe(&pairs->describer, &events, CALL_DETAIL_FIELDS & ~pairs->details, to, row);
	return row;
}
