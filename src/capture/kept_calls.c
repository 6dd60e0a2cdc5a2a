/* Judges each call at its return, or once it has been open for too long. */
#include "capture/kept_calls.h"

#include "base/units.h"
#include "capture/reorder.h"
#include "event/codes.h"
#include "select/call_filter.h"

#define DELAY_MAX_NS (5 * NS_PER_S)
#define OMITTED_EVENTS_PER_S 200
#define OMITTED_PERIOD_MAX_S 60
#define WAITING_SLACK 1024

enum entry_state {
	ENTRY_NONE,
	ENTRY_UNWANTED, /* by its name */
	ENTRY_IN_BATCH,
	ENTRY_WAITING, /* copied into `waiting` */
	ENTRY_KEPT,
};

struct omitted {
	task_info_id task_info;
	string_id name;
	struct call_totals totals;
};

struct caller {
	uint64_t task;
	enum entry_state state;
	uint32_t entry; /* the event, in the batch that `state` says */
	int64_t entry_time;
	task_info_id task_info;
	string_id name;
	int64_t dropped_at; /* the last return that was left out, whose file events go with it */
	VECTOR(struct omitted) omitted;
};

struct kept_calls {
	struct trace *trace;
	const struct call_choice *choice;
	int64_t delay_ns;
	struct reorder held;
	VECTOR(struct caller) callers;
	struct map by_task; /* to the index + 1 */
	struct map named;   /* by a call's name: 1 + whether --syscall takes it */
	struct batch *waiting, *totals;
	int64_t reached, gathered_since, period_ns;
	bool behind;
};

bool call_is_irregular(const char *name)
{
	static const char *const parts[] = { "clone", "fork", "execve", "exit", "sigreturn" };

	for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
		if (strstr(name, parts[i]))
			return true;
	return false;
}

void batch_add_omitted(struct batch *batch, int64_t since, int64_t time, task_info_id task_info,
		       string_id name, const struct call_totals *totals)
{
	struct row row = batch_add(batch, EVENT_TRACE_OMITTED, time, CPU_UNKNOWN, task_info);

	row_set(row, OMITTED_SYSCALL, name);
	row_set(row, OMITTED_CALLS, totals->calls);
	row_set(row, OMITTED_ERRORS, totals->errors);
	row_set(row, OMITTED_SINCE, (uint64_t)MIN(since, time));
	if (totals->timed)
		row_set(row, OMITTED_TOTAL, totals->total_ns);
	if (totals->timed && totals->max_ns)
		row_set(row, OMITTED_MAX, totals->max_ns);
}

int64_t omitted_period_ns(size_t events)
{
	return (int64_t)MIN(1 + events / OMITTED_EVENTS_PER_S, OMITTED_PERIOD_MAX_S) * NS_PER_S;
}

struct kept_calls *kept_calls_create(struct trace *trace, const struct call_choice *choice)
{
	struct kept_calls *kept = NEW(struct kept_calls);

	kept->trace = trace;
	kept->choice = choice;
	if (choice_needs_return(choice))
		kept->delay_ns =
			MIN(choice->slower_than_ns, DELAY_MAX_NS) + 3 * OPEN_CALL_NOTICE_NS;
	kept->waiting = batch_create(trace);
	kept->totals = batch_create(trace);
	kept->reached = kept->gathered_since = trace->info.start;
	kept->period_ns = omitted_period_ns(0);
	return kept;
}

void kept_calls_destroy(struct kept_calls *kept)
{
	for (size_t i = 0; i < kept->callers.count; i++)
		VECTOR_FREE(kept->callers.items[i].omitted);
	VECTOR_FREE(kept->callers);
	map_free(&kept->by_task);
	map_free(&kept->named);
	reorder_free(&kept->held);
	batch_destroy(kept->waiting);
	batch_destroy(kept->totals);
	free(kept);
}

void kept_calls_keep(struct kept_calls *kept)
{
	reorder_keep(&kept->held);
	batch_keep(kept->waiting);
	map_clear(&kept->named);
	for (size_t i = 0; i < kept->callers.count; i++) {
		const struct caller *caller = &kept->callers.items[i];

		trace_keep_task_info(kept->trace, caller->task_info);
		trace_keep_name(kept->trace, caller->name);
		for (size_t k = 0; k < caller->omitted.count; k++) {
			trace_keep_task_info(kept->trace, caller->omitted.items[k].task_info);
			trace_keep_name(kept->trace, caller->omitted.items[k].name);
		}
	}
}

static struct caller *caller_of(struct kept_calls *kept, const struct batch *batch, uint32_t event)
{
	uint64_t task = trace_task_info(kept->trace, batch->task_info[event])->task;
	uint64_t *place = map_at(&kept->by_task, task, 0);

	if (!*place) {
		*VECTOR_ADD(kept->callers) = (struct caller){ .task = task };
		*place = kept->callers.count;
	}
	return &kept->callers.items[*place - 1];
}

static bool is_named(struct kept_calls *kept, string_id name)
{
	if (!kept->choice->names.count)
		return true;
	uint64_t *known = map_at(&kept->named, name, 0);

	if (!*known)
		*known = 1 + syscall_is_named(&kept->choice->names, arch_native(),
					      trace_string(kept->trace, name)->text);
	return *known - 1;
}

static struct call_totals *totals_of(struct caller *caller)
{
	for (size_t i = 0; i < caller->omitted.count; i++) {
		struct omitted *omitted = &caller->omitted.items[i];

		if (omitted->name == caller->name && omitted->task_info == caller->task_info)
			return &omitted->totals;
	}
	*VECTOR_ADD(caller->omitted) = (struct omitted){ caller->task_info, caller->name };
	return &caller->omitted.items[caller->omitted.count - 1].totals;
}

/* Returns how many events that took. */
static size_t report_totals(struct kept_calls *kept, struct caller *caller, int64_t time)
{
	size_t count = caller->omitted.count;

	batch_clear(kept->totals);
	for (uint32_t i = 0; i < count; i++) {
		const struct omitted *omitted = &caller->omitted.items[i];

		batch_add_omitted(kept->totals, kept->gathered_since, time, omitted->task_info,
				  omitted->name, &omitted->totals);
		reorder_add(&kept->held, kept->totals, i);
	}
	caller->omitted.count = 0;
	return count;
}

static bool is_undecided(const struct caller *caller)
{
	return caller->state == ENTRY_IN_BATCH || caller->state == ENTRY_WAITING;
}

static void keep_entry(struct kept_calls *kept, struct caller *caller, const struct batch *batch)
{
	reorder_add(&kept->held, caller->state == ENTRY_WAITING ? kept->waiting : batch,
		    caller->entry);
	caller->state = ENTRY_KEPT;
}

static void take_entry(struct kept_calls *kept, const struct batch *batch, uint32_t event)
{
	struct caller *caller = caller_of(kept, batch, event);

	if (caller->state == ENTRY_KEPT && caller->entry_time == batch->time[event])
		return;
	if (caller->task_info != batch->task_info[event])
		report_totals(kept, caller, batch->time[event]);
	caller->state = ENTRY_IN_BATCH;
	caller->entry = event;
	caller->entry_time = batch->time[event];
	caller->task_info = batch->task_info[event];
	caller->name = (string_id)row_get(batch_row(batch, event), SYSCALL_NAME);
	if (!is_named(kept, caller->name))
		caller->state = ENTRY_UNWANTED;
	else if (!choice_needs_return(kept->choice))
		keep_entry(kept, caller, batch);
}

/* Returns whether the return is kept. Without its entry, a call is not known to be slow. */
static bool judge_return(struct kept_calls *kept, struct caller *caller, const struct batch *batch,
			 uint32_t event)
{
	const struct call_choice *choice = kept->choice;
	struct row row = batch_row(batch, event);
	bool failed = result_is_error(row_get(row, SYSCALL_RET));
	bool has_entry = caller->state != ENTRY_NONE;

	if (caller->state == ENTRY_KEPT)
		return true;
	if (!has_entry) {
		caller->entry_time = batch->time[event];
		caller->task_info = batch->task_info[event];
		caller->name = (string_id)row_get(row, SYSCALL_NAME);
	}
	int64_t duration = batch->time[event] - caller->entry_time;
	bool named = is_named(kept, caller->name);

	if (named && (failed || !choice->failed) &&
	    (!choice->slower_than_ns || duration > choice->slower_than_ns)) {
		if (has_entry)
			keep_entry(kept, caller, batch);
		return true;
	}
	/* The kernel sends no entry for a call that is left out by name, even if it cannot count.
	 */
	if (!has_entry &&
	    (named || call_is_irregular(trace_string(kept->trace, caller->name)->text)))
		return false;
	struct call_totals *totals = totals_of(caller);

	totals->calls++;
	totals->errors += failed;
	totals->total_ns += (uint64_t)duration;
	totals->max_ns = MAX(totals->max_ns, (uint64_t)duration);
	totals->timed = named;
	return false;
}

/* Returns whether the event goes on as it is. */
static bool take_event(struct kept_calls *kept, const struct batch *batch, uint32_t event)
{
	type_id type = batch->type[event];
	struct caller *caller;

	switch (type) {
	case EVENT_SYSCALL_ENTRY:
		take_entry(kept, batch, event);
		return false;
	case EVENT_SYSCALL_RETURN:
		caller = caller_of(kept, batch, event);
		caller->dropped_at =
			judge_return(kept, caller, batch, event) ? 0 : batch->time[event];
		caller->state = ENTRY_NONE;
		return !caller->dropped_at;
	case EVENT_PROCESS_EXIT:
		caller = caller_of(kept, batch, event);
		report_totals(kept, caller, batch->time[event]);
		caller->state = ENTRY_NONE;
		return true;
	case EVENT_TRACE_LOST:
		if (row_has(batch_row(batch, event), LOST_ONLY))
			return true;
		for (size_t i = 0; i < kept->callers.count; i++)
			if (kept->callers.items[i].state != ENTRY_KEPT)
				kept->callers.items[i].state = ENTRY_NONE;
		return true;
	default:
		return type >= BUILTIN_EVENTS || !(BIT(type) & FILE_EVENTS) ||
		       caller_of(kept, batch, event)->dropped_at != batch->time[event];
	}
}

/* Keeps the entries from before `slow_before`, and puts the other undecided ones by. */
static void review_entries(struct kept_calls *kept, const struct batch *batch, int64_t slow_before)
{
	struct batch *before = kept->waiting, *after = before;

	if (before->count > 2 * kept->callers.count + WAITING_SLACK)
		after = batch_create(kept->trace);
	for (size_t i = 0; i < kept->callers.count; i++) {
		struct caller *caller = &kept->callers.items[i];

		if (!is_undecided(caller))
			continue;
		if (!kept->choice->failed && caller->entry_time < slow_before) {
			keep_entry(kept, caller, batch);
		} else if (caller->state == ENTRY_IN_BATCH || after != before) {
			batch_copy(after, caller->state == ENTRY_WAITING ? before : batch,
				   caller->entry);
			caller->entry = after->count - 1;
			caller->state = ENTRY_WAITING;
		}
	}
	kept->waiting = after;
	if (after != before)
		batch_destroy(before);
}

/* Also forgets the tasks that are in no call. */
static void report_all_totals(struct kept_calls *kept)
{
	size_t events = 0, left = 0;

	map_clear(&kept->by_task);
	for (size_t i = 0; i < kept->callers.count; i++) {
		struct caller caller = kept->callers.items[i];

		events += report_totals(kept, &caller, kept->reached);
		if (caller.state == ENTRY_NONE) {
			VECTOR_FREE(caller.omitted);
			continue;
		}
		kept->callers.items[left++] = caller;
		*map_at(&kept->by_task, caller.task, 0) = left;
	}
	kept->callers.count = left;
	kept->gathered_since = kept->reached;
	kept->period_ns = omitted_period_ns(events);
}

int64_t kept_calls_run(struct kept_calls *kept, struct batch *batch, int64_t reached, bool ended)
{
	int64_t threshold = kept->choice->slower_than_ns;

	for (uint32_t i = 0; i < batch->count; i++)
		if (take_event(kept, batch, i))
			reorder_add(&kept->held, batch, i);
	kept->reached = MAX(kept->reached, reached);
	review_entries(kept, batch,
		       kept->reached - (ended ? threshold : MAX(threshold, kept->delay_ns)));
	if (ended || kept->reached - kept->gathered_since >= kept->period_ns)
		report_all_totals(kept);
	batch_clear(batch);
	int64_t due =
		ended ? TIME_MAX : MAX(kept->reached - kept->delay_ns, kept->trace->info.start);
	int64_t watermark = reorder_release(&kept->held, batch, due);

	kept->behind = watermark < due;
	return watermark;
}

bool kept_calls_behind(const struct kept_calls *kept)
{
	return kept->behind;
}
