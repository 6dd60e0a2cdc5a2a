/* Puts the window, the patterns, the filters by task and by call, and the condition together. */
#include "select/selector.h"

#include <inttypes.h>

#include "event/device_names.h"
#include "select/call_filter.h"
#include "select/missing.h"
#include "select/patterns.h"
#include "select/ranges.h"
#include "select/subject.h"
#include "select/task_filter.h"
#include "select/where.h"

/* The option that rules a type out. They are asked in this order. */
enum refusal {
	NOT_ASKED,
	REFUSED_BY_EVENTS,
	REFUSED_BY_DEVICE,
	REFUSED_BY_CALL,
	REFUSED_BY_WHERE,
	TAKEN,
};

struct selector {
	struct trace *trace;
	const struct selection *selection;
	struct ranges cpus, devices;
	/* Each of these is NULL unless the selection has such a filter. */
	struct task_filter *tasks;
	struct call_filter *calls;
	struct where *where;
	VECTOR(uint8_t) verdicts;      /* by task_info: 0 until known, then 1 + whether it passes */
	VECTOR(uint8_t) device_fields; /* by type: 1 + the index of its device, or 0 */
	enum refusal furthest;         /* that any type has come */
	VECTOR(bool) seen;             /* by type */
	struct map seen_devices;       /* of the events that -d was tried on */
	bool any_passed;
};

static int parse_devices(struct selector *selector, struct error *err)
{
	const struct words *devices = &selector->selection->devices;

	for (size_t i = 0; i < devices->count; i++) {
		struct range *range = VECTOR_ADD(selector->devices.all);

		if (device_parse_disk(selector->trace, devices->items[i], &range->low, err) < 0)
			return -1;
		range->high = range->low;
	}
	return 0;
}

static int create_filters(struct selector *selector, struct source *source, struct error *err)
{
	const struct selection *selection = selector->selection;
	struct window window = selector_window(selector);

	for (size_t i = 0; i < selection->events.count; i++)
		if (pattern_check(source, selection->events.items[i], err) < 0)
			return -1;
	if (ranges_parse(&selector->cpus, &selection->cpus, "--cpu", err) < 0 ||
	    parse_devices(selector, err) < 0)
		return -1;
	if (window.until < window.since ||
	    (selection->until_ns && selection->until_ns < selection->since_ns))
		return error_usage(err, "--until is before --since");
	if (selection_by_task(selection) &&
	    !(selector->tasks = task_filter_create(source->trace, selection, err)))
		return -1;
	if ((selection->syscalls.count || selection_by_outcome(selection)) &&
	    !(selector->calls = call_filter_create(source->trace, selection, err)))
		return -1;
	if (selection->where && !(selector->where = where_create(source, selection->where, err)))
		return error_wrap(err, "--where");
	return 0;
}

/* A sweep gives the ids of names and task_infos to others. */
static void forget(void *context)
{
	struct selector *selector = context;

	selector->verdicts.count = 0;
	if (selector->calls)
		call_filter_forget(selector->calls);
}

struct selector *selector_create(struct source *source, const struct selection *selection,
				 struct error *err)
{
	AUTO(selector_destroy) struct selector *selector = NEW(struct selector);

	selector->trace = source->trace;
	selector->selection = selection;
	trace_add_holder(source->trace, forget, selector);
	if (create_filters(selector, source, err) < 0)
		return NULL;
	missing_set_window(selector->trace, selection);
	return TAKE(selector);
}

void selector_destroy(struct selector *selector)
{
	trace_drop_holder(selector->trace, selector);
	VECTOR_FREE(selector->cpus.all);
	VECTOR_FREE(selector->devices.all);
	VECTOR_FREE(selector->device_fields);
	VECTOR_FREE(selector->verdicts);
	VECTOR_FREE(selector->seen);
	map_free(&selector->seen_devices);
	if (selector->tasks)
		task_filter_destroy(selector->tasks);
	if (selector->calls)
		call_filter_destroy(selector->calls);
	if (selector->where)
		where_destroy(selector->where);
	free(selector);
}

static uint8_t device_field(struct selector *selector, const struct event_type *type)
{
	uint8_t *known = VECTOR_AT(selector->device_fields, type->id);

	for (unsigned i = 0; i < type->field_count && !*known; i++)
		if (type->fields[i].kind == FIELD_DEVICE)
			*known = (uint8_t)(i + 1);
	return *known;
}

/* A result goes with the event that opens it, and the totals of omitted calls with the calls. */
static bool is_named(const struct selector *selector, const struct event_type *type)
{
	const struct words *events = &selector->selection->events;
	const struct event_type *origin = type->origin;

	if (type->id == EVENT_TRACE_OMITTED)
		origin = trace_type(selector->trace, EVENT_SYSCALL_ENTRY);
	return patterns_match(events, type) || (origin && patterns_match(events, origin));
}

/* A loss may have hit any task, CPU, device or call. */
static enum refusal judge_type(struct selector *selector, const struct event_type *type)
{
	const struct words *events = &selector->selection->events;
	bool loss = type->id == EVENT_TRACE_LOST;

	if (events->count && !is_named(selector, type))
		return REFUSED_BY_EVENTS;
	if (selector->devices.all.count && !loss && !device_field(selector, type))
		return REFUSED_BY_DEVICE;
	if (selector->calls && !loss && !call_filter_takes(selector->calls, type))
		return REFUSED_BY_CALL;
	if (selector->where && !where_can_match(selector->where, type))
		return REFUSED_BY_WHERE;
	return TAKEN;
}

bool selector_takes(struct selector *selector, const struct event_type *type)
{
	enum refusal verdict = judge_type(selector, type);

	if (type->id == EVENT_TRACE_OMITTED && !patterns_match(&selector->selection->events, type))
		return verdict == TAKEN;
	if (type->id != EVENT_TRACE_LOST || patterns_match(&selector->selection->events, type) ||
	    (verdict == TAKEN && selector->where))
		selector->furthest = MAX(selector->furthest, verdict);
	return verdict == TAKEN;
}

uint64_t selector_fields(struct selector *selector, const struct event_type *type)
{
	uint64_t fields = selector->where ? where_fields(selector->where, type) : 0;

	if (selector->calls)
		fields |= call_filter_fields(selector->calls, type);
	if (selector->devices.all.count && device_field(selector, type))
		fields |= BIT(device_field(selector, type) - 1);
	return fields;
}

bool selector_by_task(const struct selector *selector)
{
	return selector->tasks || (selector->where && where_by_task(selector->where));
}

bool selector_by_type_only(const struct selector *selector)
{
	return selection_by_type_only(selector->selection);
}

struct window selector_window(const struct selector *selector)
{
	return selection_window(selector->selection, selector->trace);
}

void selector_start(struct selector *selector)
{
	struct window window = selector_window(selector);

	selector->trace->since = window.since;
	selector->trace->until = window.until;
	if (selector->tasks)
		task_filter_start(selector->tasks);
	if (selector->calls)
		call_filter_start(selector->calls);
}

int selector_read_gaps(struct selector *selector, struct source *source, struct batch *batch,
		       struct error *err)
{
	if (selector->selection->within)
		return 0;
	return source_next_gaps(source, selector_window(selector).until, batch, err);
}

void selector_observe(struct selector *selector, const struct batch *batch)
{
	for (size_t type = 0; type < batch->rows.count; type++)
		if (batch_has(batch, (type_id)type))
			*VECTOR_AT(selector->seen, type) = true;
	if (!selection_has_window(selector->selection))
		return;
	missing_set_window(selector->trace, selector->selection);
	missing_count_gaps(selector->trace, batch);
}

static bool has_device(struct selector *selector, const struct batch *batch, uint32_t event)
{
	uint8_t field = device_field(selector, trace_type(selector->trace, batch->type[event]));
	struct row row = batch_row(batch, event);

	if (!field || !row_has(row, field - 1U))
		return false;
	if (!selector->any_passed)
		map_at(&selector->seen_devices, row_value(row, field - 1U), 0);
	return ranges_hold(&selector->devices, row_value(row, field - 1U));
}

static inline bool has_task(struct selector *selector, task_info_id subject)
{
	uint8_t *verdict = VECTOR_AT(selector->verdicts, subject);

	if (UNLIKELY(!*verdict))
		*verdict = 1 + task_filter_passes(selector->tasks, subject);
	return *verdict == 2;
}

static void follow_family(struct selector *selector, const struct batch *batch, uint32_t event)
{
	if (type_is_process(batch->type[event]) &&
	    task_filter_follow(selector->tasks, batch, event))
		selector->verdicts.count = 0;
	/* Its pid means this task only now. */
	has_task(selector, batch->task_info[event]);
}

static bool passes(struct selector *selector, struct window window, const struct batch *batch,
		   uint32_t event)
{
	if (!window_holds(window, batch->time[event]) ||
	    (selector->tasks && !has_task(selector, event_subject(batch, event))) ||
	    !ranges_hold(&selector->cpus, batch->cpu[event]) ||
	    (selector->devices.all.count && !has_device(selector, batch, event)) ||
	    (selector->calls && !call_filter_passes(selector->calls, batch, event)) ||
	    (selector->where && !where_matches(selector->where, batch, event)))
		return false;
	selector->any_passed = true;
	return true;
}

void selector_apply(struct selector *selector, const struct batch *batch, bool *keep)
{
	struct window window = selector_window(selector);
	bool follows_tasks = selector->tasks && selector->selection->descendants;

	for (uint32_t i = 0; i < batch->count; i++) {
		if (follows_tasks)
			follow_family(selector, batch, i);
		if (selector->calls)
			call_filter_follow(selector->calls, batch, i);
		if (!keep[i])
			continue;
		if (UNLIKELY(batch->type[i] == EVENT_TRACE_LOST))
			keep[i] = gap_touches(window, batch, i) &&
				  (!selector->where || where_matches(selector->where, batch, i));
		else
			keep[i] = passes(selector, window, batch, i);
	}
}

void selector_explain_start(struct selector *selector)
{
	static const char *const reasons[TAKEN + 1] = {
		[REFUSED_BY_EVENTS] = "this command reads none of the events that -e names",
		[REFUSED_BY_DEVICE] = "-d needs a device, which none of the events asked for has",
		[REFUSED_BY_CALL] =
			("--syscall, --slower-than and --failed judge whole calls, and "
			 "none of the events asked for is one (try report -e syscalls,ios)"),
		[REFUSED_BY_WHERE] = "none of the events asked for can meet --where",
	};
	struct error hint;

	if (selector->where)
		where_explain_start(selector->where);
	if (!reasons[selector->furthest])
		return;
	error_set(&hint, "nothing can be selected: %s", reasons[selector->furthest]);
	if (selector->furthest == REFUSED_BY_WHERE)
		where_say_who_can(selector->where, &hint);
	trace_warn(selector->trace, "%s", hint.text);
}

/* For a result, whether there was anything to work it out from. */
static bool had_any(struct selector *selector, const char *pattern)
{
	const struct trace *trace = selector->trace;

	for (size_t id = 0; id < trace->types.count; id++) {
		const struct event_type *type = trace->types.items[id];
		const struct event_type *source = type->origin ? type->origin : type;

		if (pattern_matches(pattern, type) && (source->total || id == EVENT_TRACE_LOST ||
						       *VECTOR_AT(selector->seen, source->id) ||
						       (!trace->info.surveyed && !source->wanted)))
			return true;
	}
	return false;
}

static void explain_devices(const struct selector *selector)
{
	struct error hint;
	size_t count = 0;

	error_set(&hint, "-d: none of the events is on that device");
	MAP_EACH(entry, &selector->seen_devices) {
		const char *name = device_name(selector->trace, entry->key);

		if (ranges_hold(&selector->devices, entry->key))
			return;
		error_append(&hint, "%s%" PRIu32 ",%" PRIu32,
			     count++ ? "; " : ", but there are some on ", device_major(entry->key),
			     device_minor(entry->key));
		if (name)
			error_append(&hint, " (%s)", name);
	}
	if (count)
		trace_warn(selector->trace, "%s", hint.text);
}

static void explain_cpus(const struct selector *selector)
{
	uint32_t cpus = selector->trace->info.cpus;

	for (size_t i = 0; cpus && !selector->any_passed && i < selector->cpus.all.count; i++)
		if (selector->cpus.all.items[i].low >= cpus)
			trace_warn(selector->trace, "--cpu %s: the trace has CPUs 0 to %" PRIu32,
				   selector->selection->cpus.items[i], cpus - 1);
}

void selector_explain_end(struct selector *selector)
{
	const struct selection *selection = selector->selection;
	struct trace *trace = selector->trace;

	for (size_t i = 0; !trace->info.live && i < selection->events.count; i++)
		if (!had_any(selector, selection->events.items[i]))
			trace_warn(trace,
				   "-e %s: no such events were found; none happened, or they "
				   "were not recorded (ktrail info lists what the trace holds)",
				   selection->events.items[i]);
	explain_cpus(selector);
	if (!selector->any_passed)
		explain_devices(selector);
	if (selector->tasks)
		task_filter_explain(selector->tasks);
	if (selector->where)
		where_explain_end(selector->where, selector->any_passed);
}
