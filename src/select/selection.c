/* Applies the shared filters to batches. */
#include "select/selection.h"

#include <fnmatch.h>

#include "base/units.h"
#include "event/device_names.h"
#include "select/patterns.h"
#include "select/subject.h"
#include "select/where.h"

struct range {
	uint64_t low, high;
};

struct ranges {
	VECTOR(struct range) all;
};

struct selector {
	struct trace *trace;
	const struct selection *selection;
	struct ranges pids, tids, cpus, devices;
	struct where *where;
	VECTOR(uint8_t) task_info_verdicts; /* 0 until known, then 1 + whether it passes */
	VECTOR(uint8_t) device_fields;      /* by type: 1 + the index of its device, or 0 */
};

static bool by_type_only(const struct selection *selection)
{
	return !selection->pids.count && !selection->tids.count && !selection->comms.count &&
	       !selection->devices.count && !selection->cpus.count && !selection->where &&
	       !selection->since_ns && !selection->until_ns;
}

bool selection_is_empty(const struct selection *selection)
{
	return !selection->events.count && by_type_only(selection);
}

struct window selection_window(const struct selection *selection, const struct trace *trace)
{
	struct window window = { TIME_MIN, TIME_MAX };
	int64_t start = trace->info.start;

	if (start != TIME_MIN && selection->since_ns)
		window.since = saturating_add(start, selection->since_ns);
	if (start != TIME_MIN && selection->until_ns)
		window.until = saturating_add(start, selection->until_ns);
	return window;
}

static void describe_words(struct buffer *out, const char *option, const struct words *words)
{
	for (size_t i = 0; i < words->count; i++)
		buffer_printf(out, " %s %s", option, words->items[i]);
}

const char *selection_describe(const struct selection *selection, struct buffer *out)
{
	describe_words(out, "-e", &selection->events);
	describe_words(out, "-p", &selection->pids);
	describe_words(out, "--tid", &selection->tids);
	describe_words(out, "--comm", &selection->comms);
	describe_words(out, "-d", &selection->devices);
	describe_words(out, "--cpu", &selection->cpus);
	if (selection->since_ns)
		buffer_printf(out, " --since %s", duration_text(selection->since_ns).text);
	if (selection->until_ns)
		buffer_printf(out, " --until %s", duration_text(selection->until_ns).text);
	if (selection->where)
		buffer_printf(out, " --where '%s'", selection->where);
	return out->size ? buffer_string(out) + 1 : NULL;
}

static int parse_ranges(const struct words *words, const char *option, struct ranges *ranges,
			struct error *err)
{
	for (size_t i = 0; i < words->count; i++) {
		AUTO(free) char *low = memory_copy_string(words->items[i]);
		char *dash = strchr(low, '-');
		struct range *range = VECTOR_ADD(ranges->all);

		if (dash)
			*dash = '\0';
		if (!parse_uint(low, &range->low) ||
		    !parse_uint(dash ? dash + 1 : low, &range->high) || range->high < range->low)
			return error_usage(err, "%s: '%s' is not a number or a range like 2-5",
					   option, words->items[i]);
	}
	return 0;
}

static bool in_ranges(const struct ranges *ranges, uint64_t value)
{
	for (size_t i = 0; i < ranges->all.count; i++)
		if (value >= ranges->all.items[i].low && value <= ranges->all.items[i].high)
			return true;
	return !ranges->all.count;
}

struct selector *selector_create(struct source *source, const struct selection *selection,
				 struct error *err)
{
	AUTO(selector_destroy) struct selector *selector = NEW(struct selector);

	selector->trace = source->trace;
	selector->selection = selection;
	for (size_t i = 0; i < selection->events.count; i++)
		if (pattern_check(source, selection->events.items[i], err) < 0)
			return NULL;
	if (parse_ranges(&selection->pids, "--pid", &selector->pids, err) < 0 ||
	    parse_ranges(&selection->tids, "--tid", &selector->tids, err) < 0 ||
	    parse_ranges(&selection->cpus, "--cpu", &selector->cpus, err) < 0)
		return NULL;
	for (size_t i = 0; i < selection->devices.count; i++) {
		struct range *range = VECTOR_ADD(selector->devices.all);

		if (device_parse(source->trace, selection->devices.items[i], &range->low, err) < 0)
			return NULL;
		range->high = range->low;
	}
	if (selection->until_ns && selection->until_ns < selection->since_ns) {
		error_usage(err, "--until is before --since");
		return NULL;
	}
	if (selection->where && !(selector->where = where_create(source, selection->where, err))) {
		error_wrap(err, "--where");
		return NULL;
	}
	return TAKE(selector);
}

void selector_destroy(struct selector *selector)
{
	VECTOR_FREE(selector->pids.all);
	VECTOR_FREE(selector->tids.all);
	VECTOR_FREE(selector->cpus.all);
	VECTOR_FREE(selector->devices.all);
	VECTOR_FREE(selector->task_info_verdicts);
	VECTOR_FREE(selector->device_fields);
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

bool selector_takes(struct selector *selector, const struct event_type *type)
{
	const struct words *events = &selector->selection->events;

	if (events->count && !patterns_match(events, type) &&
	    !(type->origin && patterns_match(events, type->origin)))
		return false;
	if (selector->devices.all.count && type->id != EVENT_TRACE_LOST &&
	    !device_field(selector, type))
		return false;
	return !selector->where || where_can_match(selector->where, type);
}

uint64_t selector_fields(struct selector *selector, const struct event_type *type)
{
	uint64_t fields = selector->where ? where_fields(selector->where, type) : 0;

	if (selector->devices.all.count && device_field(selector, type))
		fields |= BIT(device_field(selector, type) - 1);
	return fields;
}

bool selector_by_task(const struct selector *selector)
{
	return selector->pids.all.count || selector->tids.all.count ||
	       selector->selection->comms.count ||
	       (selector->where && where_by_task(selector->where));
}

void selector_window(const struct selector *selector, int64_t *since, int64_t *until)
{
	struct window window = selection_window(selector->selection, selector->trace);

	*since = window.since;
	*until = window.until;
}

bool selector_by_type_only(const struct selector *selector)
{
	return by_type_only(selector->selection);
}

static bool judge_task_info(const struct selector *selector, const struct task_info *task_info)
{
	const struct words *comms = &selector->selection->comms;
	const char *comm = trace_string(selector->trace, task_info->comm)->text;
	bool named = !comms->count;

	for (size_t i = 0; i < comms->count && task_info->comm; i++)
		named |= !strcmp(comms->items[i], comm) || !fnmatch(comms->items[i], comm, 0);
	return named && in_ranges(&selector->pids, (uint64_t)subject_pid(task_info)) &&
	       in_ranges(&selector->tids, (uint64_t)task_info->tid);
}

static bool passes_keys(struct selector *selector, const struct batch *batch, uint32_t event)
{
	task_info_id task_info = event_subject(batch, event);
	uint8_t *verdict = VECTOR_AT(selector->task_info_verdicts, task_info);

	if (!*verdict)
		*verdict =
			1 + judge_task_info(selector, trace_task_info(selector->trace, task_info));
	if (*verdict == 1 || !in_ranges(&selector->cpus, batch->cpu[event]))
		return false;
	if (!selector->devices.all.count)
		return true;
	uint8_t field = device_field(selector, trace_type(selector->trace, batch->type[event]));
	struct row row = batch_row(batch, event);

	return field && row_has(row, field - 1U) &&
	       in_ranges(&selector->devices, row_value(row, field - 1U));
}

void selector_apply(struct selector *selector, const struct batch *batch, bool *keep)
{
	struct window window = selection_window(selector->selection, selector->trace);

	for (uint32_t i = 0; i < batch->count; i++) {
		/* A loss may have hit any task, CPU or device. */
		keep[i] = keep[i] && window_holds(window, batch->time[i]) &&
			  (batch->type[i] == EVENT_TRACE_LOST || passes_keys(selector, batch, i)) &&
			  (!selector->where || where_matches(selector->where, batch, i));
	}
}
