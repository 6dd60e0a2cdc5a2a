/*
 * Switches and wake-ups. A record's flags say whether it was written in an interrupt. Which kind
 * that is shows only if the file also has the timer's or the disk's own event just before.
 */
#include "base/units.h"
#include "ftrace/mapping.h"

/* For how long such an event counts. Without flags, nothing says that the interrupt has ended. */
#define HINT_NS NS_PER_MS
#define HINT_WITHOUT_FLAGS_NS (100 * NS_PER_US)

/* Every row's first two fields: the task that it is about, and a name. */
enum {
	TID,
	NAME
};

void mapped_note_interrupt(struct mapped *mapped, const struct ftrace_record *record,
			   enum wake_context context, uint32_t device)
{
	*VECTOR_AT(mapped->memory->interrupts, record->cpu) =
		(struct interrupt_hint){ { context, .device = device }, record->time };
}

struct wake_source mapped_wake_source(struct mapped *mapped, const struct ftrace_record *record)
{
	const struct interrupt_hint *hint = VECTOR_AT(mapped->memory->interrupts, record->cpu);
	int64_t age = wrapping_sub(record->time, hint->time);
	bool hinted = hint->source.context != CONTEXT_UNKNOWN &&
		      age < (record->lacks_flags ? HINT_WITHOUT_FLAGS_NS : HINT_NS);

	if (record->flags & (FUNC_IN_HARDIRQ | FUNC_IN_SOFTIRQ | FUNC_IN_NMI) || record->tid <= 0)
		return hinted ? hint->source : (struct wake_source){ CONTEXT_INTERRUPT };
	if (record->lacks_flags)
		return hinted ? hint->source : (struct wake_source){ CONTEXT_UNKNOWN };
	return (struct wake_source){ CONTEXT_TASK, record->task_info };
}

/* These rows only listen, and leave their records under the kernel's names. */
static bool timer_begins(struct mapped *mapped, const struct ftrace_record *record,
			 struct batch *batch)
{
	mapped_note_interrupt(mapped, record, CONTEXT_TIMER, 0);
	return false;
}

static bool timer_ends(struct mapped *mapped, const struct ftrace_record *record,
		       struct batch *batch)
{
	mapped_note_interrupt(mapped, record, CONTEXT_UNKNOWN, 0);
	return false;
}

/*
 * Takes a name from a scheduler record, for a task that has none, or only its parent's. Any other
 * keeps the saved name, which is the one that the kernel's own text and trace-cmd show.
 */
static string_id learn_name(struct mapped *mapped, const struct ftrace_record *record,
			    unsigned tid_field, unsigned name_field)
{
	const struct ftrace_context *context = mapped->context;
	int32_t tid = mapped_tid(mapped, record, tid_field);
	string_id name = mapped_name(mapped, record, name_field);

	if (tid <= 0)
		return name;
	task_info_id task_info = mapped_task(mapped, record, tid);
	string_id known = trace_task_info(context->trace, task_info)->comm;

	if (known != name && (!known || map_find(&mapped->memory->born, (uint32_t)tid, 0)))
		tasks_update(context->tasks, record->time, tid, ID_UNKNOWN, name);
	return name;
}

/* The bits have changed over the years. The format lists them as in { 0x00000002, "D" }. */
static char state_letter(const struct ftrace_format *format, uint64_t state)
{
	static const char current[] = "SDTtXZPI";
	const char *at = strchr(format->print, '{');
	uint64_t seen = 0;
	char letter = 'R';

	if (!at && state % BIT(strlen(current)))
		return current[__builtin_ctzll(state)];
	for (char *end; at; at = strchr(at + 1, '{')) {
		uint64_t bit = strtoull(at + 1, &end, 0);

		end += strspn(end, ", ");
		if (*end == '"' && end[1] && state & bit && !seen) {
			seen = bit;
			letter = end[1];
		}
	}
	return letter;
}

enum {
	NEXT_TID = NAME + 1,
	NEXT_NAME,
	STATE
};

/* A file may have sched_waking alone, as those of `perf sched` do. */
static void add_unfinished_waking(struct mapped *mapped, const struct ftrace_record *record,
				  struct row row)
{
	struct trace *trace = mapped->context->trace;
	const struct waking *begun =
		wakings_take(&mapped->memory->wakings, mapped_tid(mapped, record, NEXT_TID));

	if (!begun)
		return;
	row_set(row, SWITCH_WOKEN, (uint64_t)MAX(wrapping_sub(record->time, begun->time), 0));
	row_set_context(trace, row, SWITCH_WAKER_CONTEXT, begun->waker.context);
	if (begun->waker.task != TASK_INFO_NONE)
		row_set(row, SWITCH_WAKER_TID,
			(uint64_t)trace_task_info(trace, begun->waker.task)->tid);
}

static bool switched(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	string_id next_name = learn_name(mapped, record, NEXT_TID, NEXT_NAME);
	struct ftrace_record named = *record;

	learn_name(mapped, record, TID, NAME);
	mapped_note_interrupt(mapped, record, CONTEXT_UNKNOWN, 0);
	if (!mapped_wanted(mapped))
		return true;
	uint64_t state = (uint16_t)mapped_number(mapped, record, STATE);
	uint64_t *letter = map_at(&mapped->cache, state, 0);

	if (!*letter)
		*letter = names_add(&mapped->context->trace->names,
				    &(char){ state_letter(mapped->format, state) }, 1);
	named.task_info = mapped_task(mapped, record, record->tid);
	struct row row = mapped_add(mapped, &named, batch);

	mapped_copy(mapped, record, TID, row, SWITCH_PREV_TID);
	row_set(row, SWITCH_PREV_STATE, *letter);
	mapped_copy(mapped, record, NEXT_TID, row, SWITCH_NEXT_TID);
	row_set(row, SWITCH_NEXT_COMM, next_name);
	mapped_copy(mapped, record, STATE + 1, row, SWITCH_PREV_PRIO);
	mapped_copy(mapped, record, STATE + 2, row, SWITCH_NEXT_PRIO);
	add_unfinished_waking(mapped, record, row);
	return true;
}

/* A file shows it as it has it. A live capture has enabled it only for the wake-up's sake. */
static bool waking(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	const struct waking begun = { mapped_tid(mapped, record, TID),
				      .waker = mapped_wake_source(mapped, record),
				      .time = record->time };

	wakings_add(&mapped->memory->wakings, &begun);
	return mapped->context->trace->info.live;
}

/* Alone, a sched_wakeup in an interrupt may be the second half of a task's. */
static void add_wakeup(struct mapped *mapped, const struct ftrace_record *record,
		       struct batch *batch, bool first)
{
	struct trace *trace = mapped->context->trace;
	const struct waking *begun =
		wakings_take(&mapped->memory->wakings, mapped_tid(mapped, record, TID));
	struct waking cause = { .waker = mapped_wake_source(mapped, record), .time = record->time };
	string_id name = learn_name(mapped, record, TID, NAME);
	struct ftrace_record stamped = *record;

	if (!mapped_wanted(mapped))
		return;
	if (first)
		cause.waker = (struct wake_source){ CONTEXT_TASK, record->task_info };
	else if (begun)
		cause = *begun;
	else if (cause.waker.context == CONTEXT_INTERRUPT)
		cause.waker.context = CONTEXT_UNKNOWN;
	if (trace->info.live)
		stamped.task_info = cause.waker.task;
	struct row row = mapped_add(mapped, &stamped, batch);

	mapped_copy(mapped, record, TID, row, WAKEUP_TARGET_TID);
	mapped_copy(mapped, record, 2, row, WAKEUP_TARGET_CPU);
	row_set(row, WAKEUP_TARGET_COMM, name);
	wakeup_set_cause(trace, row, &cause, record->time);
	if (first)
		row_set(row, WAKEUP_FIRST, true);
}

static bool woken(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	add_wakeup(mapped, record, batch, false);
	return true;
}

static bool born(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	add_wakeup(mapped, record, batch, true);
	return true;
}

/* clang-format off */
#define LISTENS (MAPPING_ALWAYS | MAPPING_UNLISTED)

const struct mapping sched_mappings[] = {
	{ EVENT_SCHED_SWITCH, "sched", "sched_switch", switched,
	  { "prev_pid", "prev_comm", "next_pid", "next_comm", "prev_state", "?prev_prio", "?next_prio" },
	  MAPPING_ALWAYS },
	{ EVENT_SCHED_WAKEUP, "sched", "sched_wakeup", woken, { "pid", "comm", "?target_cpu" },
	  MAPPING_ALWAYS },
	{ EVENT_SCHED_WAKEUP, "sched", "sched_wakeup_new", born, { "pid", "comm", "?target_cpu" },
	  MAPPING_ALWAYS },
	{ EVENT_SCHED_WAKEUP, "sched", "sched_waking", waking, { "pid" },
	  MAPPING_ALWAYS | MAPPING_OPTIONAL },
	{ EVENT_SCHED_WAKEUP, "timer", "*timer_expire_entry", timer_begins, { 0 }, LISTENS },
	{ EVENT_SCHED_WAKEUP, "timer", "*timer_expire_exit", timer_ends, { 0 }, LISTENS },
	{ 0 },
};
/* clang-format on */
