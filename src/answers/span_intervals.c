/* A span counts in the interval of its start, and what is left of it is carried from one to the
 * next. */
#include "answers/span_intervals.h"

#include "base/pointer_map.h"

struct state_times {
	VECTOR(struct state_time) all;
};

struct interval {
	struct map sums;         /* by task_info and state */
	struct state_times rest; /* of the spans that begin in it, past its end */
};

struct span_intervals {
	struct trace *trace;
	int64_t length_ns;
	struct map by_start; /* to a struct interval */
	struct state_times carried, taken;
};

static void keep_times(struct trace *trace, const struct state_times *times)
{
	for (size_t i = 0; i < times->all.count; i++)
		trace_keep_task_info(trace, times->all.items[i].who);
}

static void keep(void *context)
{
	const struct span_intervals *intervals = context;

	keep_times(intervals->trace, &intervals->carried);
	MAP_EACH(entry, &intervals->by_start) {
		const struct interval *interval = pointer_in(entry->value);

		keep_times(intervals->trace, &interval->rest);
		MAP_EACH(sum, &interval->sums)
			trace_keep_task_info(intervals->trace, (task_info_id)sum->key);
	}
}

struct span_intervals *span_intervals_create(struct trace *trace, int64_t length_ns)
{
	struct span_intervals *intervals = NEW(struct span_intervals);

	*intervals = (struct span_intervals){ trace, length_ns };
	trace_add_holder(trace, keep, intervals);
	return intervals;
}

static void interval_destroy(struct interval *interval)
{
	map_free(&interval->sums);
	VECTOR_FREE(interval->rest.all);
	free(interval);
}

void span_intervals_destroy(struct span_intervals *intervals)
{
	trace_drop_holder(intervals->trace, intervals);
	MAP_EACH(entry, &intervals->by_start)
		interval_destroy(pointer_in(entry->value));
	map_free(&intervals->by_start);
	VECTOR_FREE(intervals->carried.all);
	VECTOR_FREE(intervals->taken.all);
	free(intervals);
}

void span_intervals_add(struct span_intervals *intervals, int64_t next, struct window stretch,
			task_info_id who, enum span_state state)
{
	int64_t since = MAX(stretch.since, next), ns = wrapping_sub(stretch.until, since);

	if (stretch.until <= since || ns < 0)
		return;
	int64_t into =
		(int64_t)((uint64_t)wrapping_sub(since, next) % (uint64_t)intervals->length_ns);
	int64_t inside = MIN(ns, intervals->length_ns - into);
	uint64_t *place = map_at(&intervals->by_start, (uint64_t)wrapping_sub(since, into), 0);

	if (!*place)
		*place = (uintptr_t)NEW(struct interval);
	struct interval *interval = pointer_in(*place);

	*map_at(&interval->sums, who, state) += (uint64_t)inside;
	if (ns > inside)
		*VECTOR_ADD(interval->rest.all) = (struct state_time){ who, state, ns - inside };
}

static void take_carried(struct span_intervals *intervals)
{
	struct state_time *carried = intervals->carried.all.items;
	size_t kept = 0;

	for (size_t i = 0; i < intervals->carried.all.count; i++) {
		struct state_time time = carried[i];
		int64_t inside = MIN(time.ns, intervals->length_ns);

		*VECTOR_ADD(intervals->taken.all) =
			(struct state_time){ time.who, time.state, inside };
		time.ns -= inside;
		if (time.ns)
			carried[kept++] = time;
	}
	intervals->carried.all.count = kept;
}

static int by_task_info(const void *a, const void *b)
{
	return COMPARE(((const struct state_time *)a)->who, ((const struct state_time *)b)->who);
}

const struct state_time *span_intervals_take(struct span_intervals *intervals, int64_t start,
					     size_t *count)
{
	struct interval *interval = pointer_find(&intervals->by_start, (uint64_t)start, 0);

	intervals->taken.all.count = 0;
	take_carried(intervals);
	if (interval) {
		MAP_EACH(sum, &interval->sums)
			*VECTOR_ADD(intervals->taken.all) =
				(struct state_time){ (task_info_id)sum->key,
						     (enum span_state)sum->subkey,
						     (int64_t)sum->value };
		for (size_t i = 0; i < interval->rest.all.count; i++)
			*VECTOR_ADD(intervals->carried.all) = interval->rest.all.items[i];
		map_remove(&intervals->by_start, (uint64_t)start, 0);
		interval_destroy(interval);
	}
	/* Rows that tie stay in this order. */
	VECTOR_SORT(intervals->taken.all, by_task_info);
	*count = intervals->taken.all.count;
	return intervals->taken.all.items;
}
