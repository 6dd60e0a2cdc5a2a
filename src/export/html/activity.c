/* Counts events into the steps of a time axis. */
#include "export/html/activity.h"

#define OTHER_TYPES BUILTIN_TYPES

/* Each strip of the chart stacks the types that have its name. */
static const struct {
	const char *strip, *layer;
	type_id type;
} layers[] = {
	{ "System calls", "calls", EVENT_SYSCALL_ENTRY },
	{ "File operations", "reads", EVENT_FILE_READ },
	{ "File operations", "writes", EVENT_FILE_WRITE },
	{ "File operations", "opens", EVENT_FILE_OPEN },
	{ "File operations", "syncs", EVENT_FILE_SYNC },
	{ "Block queue events", "on any device", EVENT_BLOCK_QUEUE },
	{ "Kernel functions", "calls", EVENT_FUNC_ENTRY },
	{ "Scheduling", "switches", EVENT_SCHED_SWITCH },
	{ "Scheduling", "wake-ups", EVENT_SCHED_WAKEUP },
	{ "Page faults", "faults", EVENT_PAGE_FAULT },
	{ "Packets", "received", EVENT_NET_RECEIVE },
	{ "Packets", "sent", EVENT_NET_TRANSMIT },
	{ "Interrupts", "interrupts", EVENT_IRQ_ENTRY },
	{ "Signals", "sent", EVENT_SIGNAL_SEND },
	{ "Signals", "delivered", EVENT_SIGNAL_DELIVER },
	{ "Other events", "events", OTHER_TYPES },
};

static const struct column activity_columns[] = {
	{ "strip", FIELD_STRING },
	{ "name", FIELD_STRING },
	{ "values", FIELD_TEXT, COLUMN_JSON },
};

static const struct column loss_columns[] = { { "since", FIELD_TIME }, { "until", FIELD_TIME } };

/* Losses that are less than a step apart become one, so they stay few. */
static void add_loss(struct activity *activity, const struct axis *axis, const struct batch *batch,
		     uint32_t event)
{
	struct row row = batch_row(batch, event);
	struct loss loss = { batch->time[event], batch->time[event] };

	if (row_has(row, LOST_SINCE))
		loss.since = MIN((int64_t)row_value(row, LOST_SINCE), loss.until);
	*VECTOR_ADD(activity->losses) = loss;
	size_t kept = 0;

	for (size_t i = 0; i < activity->losses.count; i++) {
		struct loss *losses = activity->losses.items, next = losses[i];

		while (kept &&
		       axis_step(axis, next.since) <= axis_step(axis, losses[kept - 1].until)) {
			kept--;
			next = (struct loss){ MIN(next.since, losses[kept].since),
					      MAX(next.until, losses[kept].until) };
		}
		losses[kept++] = next;
	}
	activity->losses.count = kept;
}

static void add_events(struct activity *activity, struct axis *axis, const struct batch *batch,
		       struct step_run run)
{
	uint32_t counts[OTHER_TYPES + 1] = { 0 };
	const type_id *types = batch->type;

	for (uint32_t i = run.first; i < run.end; i++)
		counts[MIN(types[i], OTHER_TYPES)]++;
	for (type_id type = 0; type <= OTHER_TYPES; type++)
		if (counts[type])
			axis_add(axis, &activity->by_type[type], run.step, counts[type]);
	activity->events += run.end - run.first - counts[EVENT_TRACE_LOST];
	for (uint32_t i = run.first; counts[EVENT_TRACE_LOST] && i < run.end; i++)
		if (types[i] == EVENT_TRACE_LOST)
			add_loss(activity, axis, batch, i);
}

static void add_calls(struct activity *activity, struct axis *axis, const struct batch *batch,
		      struct step_run run)
{
	struct rows *calls = batch_rows(batch, RESULT_SYSCALLS);

	for (uint32_t i = run.first; i < run.end; i++)
		if (batch->type[i] == RESULT_SYSCALLS)
			heat_add(
				&activity->syscall_heat, axis, run.step,
				row_value((struct row){ calls, batch->row[i] }, SYSCALLS_DURATION));
}

void activity_add(struct activity *activity, struct axis *axis, const struct batch *batch,
		  const struct step_runs *runs)
{
	for (size_t i = 0; i < runs->all.count; i++) {
		if (runs->all.items[i].first < batch->first_result)
			add_events(activity, axis, batch, runs->all.items[i]);
		else
			add_calls(activity, axis, batch, runs->all.items[i]);
	}
}

void activity_write(const struct activity *activity, const struct axis *axis,
		    struct page_rows *rows)
{
	for (size_t i = 0; i < ARRAY_COUNT(layers); i++)
		if (activity->by_type[layers[i].type])
			PAGE_ROW(rows, "activity", activity_columns, cell_string(layers[i].strip),
				 cell_string(layers[i].layer),
				 cell_series(rows, axis, activity->by_type[layers[i].type]));
	for (size_t i = 0; i < activity->losses.count; i++)
		PAGE_ROW(rows, "losses", loss_columns,
			 cell_number((uint64_t)activity->losses.items[i].since),
			 cell_number((uint64_t)activity->losses.items[i].until));
	page_heat(rows, axis, &activity->syscall_heat, (struct cell){ 0 });
}

void activity_free(struct activity *activity)
{
	VECTOR_FREE(activity->losses);
}
