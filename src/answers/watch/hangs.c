/*
 * `unfinished` is a hit if the condition holds just after a limit. `syscalls` speaks of the whole
 * call, so it must also hold if the call goes on for ever: `duration > 1s and duration < 2s` and
 * `duration > 1s and ret < 0` wait for the return.
 */
#include "answers/watch/hangs.h"

#include "answers/watch/overdue.h"
#include "base/units.h"

/* A recording can be read on to the return. Of a stream, nobody knows whether one will come. */
#define STREAM_GRACE_NS NS_PER_S

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

void hangs_init(struct hangs *hangs, struct where *where, struct trace *trace, const bool *tried)
{
	static const type_id types[] = { RESULT_SYSCALLS, RESULT_UNFINISHED };
	const struct where_tree *tree = where_tree(where);

	*hangs =
		(struct hangs){ where, .trial = batch_create(trace), .found = batch_create(trace) };
	hangs->grace_ns = trace->info.surveyed ? TIME_MAX : STREAM_GRACE_NS;
	for (size_t i = 0; i < ARRAY_COUNT(types); i++)
		if (tried[types[i]])
			*VECTOR_ADD(hangs->types) = types[i];
	if (!hangs->types.count)
		return;
	for (size_t i = 0; i < tree->nodes.count; i++) {
		const struct where_node *node = &tree->nodes.items[i];
		int64_t ns;

		if (overdue_limit_of(node, &ns) && !strcmp(node->field, "duration") && ns >= 0 &&
		    ns < TIME_MAX)
			*VECTOR_ADD(hangs->limits) = ns;
	}
	VECTOR_SORT(hangs->limits, ascending);
	/* The calls that returned in a batch are known by their results. */
	trace_want(trace, RESULT_SYSCALLS, 0);
	call_details_want(trace, CALL_DETAIL_FIELDS);
}

void hangs_free(struct hangs *hangs)
{
	VECTOR_FREE(hangs->types);
	VECTOR_FREE(hangs->limits);
	VECTOR_FREE(hangs->stretches.all);
	map_free(&hangs->places);
	map_free(&hangs->spent);
	if (hangs->trial) {
		batch_destroy(hangs->trial);
		batch_destroy(hangs->found);
	}
}

static uint64_t task_of(const struct trace *trace, task_info_id task_info)
{
	return trace_task_info(trace, task_info)->task;
}

/* A call may be a hit once as each of the two types. */
static uint64_t spent_key(const struct trace *trace, task_info_id task_info, type_id type)
{
	return task_of(trace, task_info) << 1 | (type == RESULT_UNFINISHED);
}

static bool holds_at(struct hangs *hangs, int64_t duration_ns)
{
	row_set(batch_row(hangs->trial, 0), SYSCALLS_DURATION, (uint64_t)duration_ns);
	return where_matches(hangs->where, hangs->trial, 0);
}

/* The first limit after which the trial row is sure to be a hit, or -1. */
static int64_t first_sure_limit(struct hangs *hangs, type_id type, int64_t lasted_ns)
{
	if (type == RESULT_SYSCALLS && !holds_at(hangs, TIME_MAX - 1))
		return -1;
	for (size_t i = 0; i < hangs->limits.count && hangs->limits.items[i] < lasted_ns; i++)
		if (holds_at(hangs, hangs->limits.items[i] + 1))
			return hangs->limits.items[i];
	return -1;
}

static void try_call(struct hangs *hangs, struct syscall_stage *calls,
		     const struct call_stretch *stretch, type_id type)
{
	const struct open_call *call = &stretch->call;
	int64_t lasted_ns = wrapping_sub(stretch->until, call->time);
	int64_t spare_ns =
		type == RESULT_SYSCALLS && stretch->fate == CALL_RETURNED ? hangs->grace_ns : 0;

	if (saturating_add(hangs->limits.items[0], spare_ns) >= lasted_ns ||
	    map_find(&hangs->spent, spent_key(hangs->trial->trace, call->task_info, type),
		     (uint64_t)call->time))
		return;
	batch_clear(hangs->trial);
	syscall_add_open(calls, call, 0, type, hangs->trial);
	int64_t limit_ns = first_sure_limit(hangs, type, lasted_ns - spare_ns);

	if (limit_ns < 0)
		return;
	batch_copy(hangs->found, hangs->trial, 0);
	hangs->found->ended_by[hangs->found->count - 1] = NO_EVENT;
}

/* Keeps only those that the batch before has left open. */
static void forget_spent(struct hangs *hangs)
{
	struct map kept = { 0 };

	MAP_EACH(entry, &hangs->spent) {
		const uint64_t *place = map_find(&hangs->places, entry->key >> 1, entry->subkey);

		if (place && hangs->stretches.all.items[*place].fate == CALL_OPEN)
			*map_at(&kept, entry->key, entry->subkey) = entry->value;
	}
	map_free(&hangs->spent);
	hangs->spent = kept;
}

void hangs_find(struct hangs *hangs, struct syscall_stage *calls, const struct batch *batch,
		int64_t reached, int64_t now)
{
	batch_clear(hangs->found);
	if (!hangs->limits.count)
		return;
	forget_spent(hangs);
	map_clear(&hangs->places);
	syscall_list_long(calls, batch, now, hangs->limits.items[0], &hangs->stretches);
	int64_t longest_ns = hangs->limits.items[hangs->limits.count - 1];

	for (size_t i = 0; i < hangs->stretches.all.count; i++) {
		const struct call_stretch *stretch = &hangs->stretches.all.items[i];
		const struct open_call *call = &stretch->call;

		*map_at(&hangs->places, task_of(batch->trace, call->task_info),
			(uint64_t)call->time) = i;
		if (saturating_add(call->time, longest_ns) < reached)
			continue;
		for (size_t k = 0; k < hangs->types.count; k++)
			try_call(hangs, calls, stretch, hangs->types.items[k]);
	}
}

int64_t hang_time(const struct batch *found, uint32_t row)
{
	return wrapping_add(found->time[row],
			    (int64_t)row_value(batch_row(found, row), SYSCALLS_DURATION) - 1);
}

void hangs_spend(struct hangs *hangs, uint32_t row)
{
	const struct batch *found = hangs->found;

	*map_at(&hangs->spent, spent_key(found->trace, found->task_info[row], found->type[row]),
		(uint64_t)found->time[row]) = (uint64_t)hang_time(found, row);
}

bool hangs_cover(const struct hangs *hangs, const struct batch *batch, uint32_t result,
		 int64_t time)
{
	type_id type = batch->type[result];

	if (type != RESULT_SYSCALLS && type != RESULT_UNFINISHED)
		return false;
	const uint64_t *hit_time =
		map_find(&hangs->spent, spent_key(batch->trace, batch->task_info[result], type),
			 (uint64_t)batch->time[result]);

	return hit_time && (type == RESULT_UNFINISHED ||
			    time > saturating_add((int64_t)*hit_time, hangs->grace_ns));
}

const struct call_stretch *hangs_stretch(const struct hangs *hangs, const struct batch *batch,
					 uint32_t row)
{
	const uint64_t *place =
		map_find(&hangs->places, task_of(batch->trace, batch->task_info[row]),
			 (uint64_t)batch->time[row]);

	return place ? &hangs->stretches.all.items[*place] : NULL;
}
