/* The sums behind `io count`. */
#include "answers/io/counts.h"

static const struct action {
	const char *name;
	unsigned order;
} actions[] = {
	[EVENT_BLOCK_REMAP] = { "remap", 1 },
	[EVENT_BLOCK_QUEUE] = { "queue", 2 },
	[EVENT_BLOCK_SPLIT] = { "split", 3 },
	[EVENT_BLOCK_GETRQ] = { "getrq", 4 },
	[EVENT_BLOCK_BACKMERGE] = { "backmerge", 5 },
	[EVENT_BLOCK_FRONTMERGE] = { "frontmerge", 6 },
	[EVENT_BLOCK_PLUG] = { "plug", 7 },
	[EVENT_BLOCK_UNPLUG] = { "unplug", 8 },
	[EVENT_BLOCK_INSERT] = { "insert", 10 },
	[EVENT_BLOCK_ISSUE] = { "issue", 11 },
	[EVENT_BLOCK_REQUEUE] = { "requeue", 12 },
	[EVENT_BLOCK_COMPLETE] = { "complete", 13 },
};

static const struct action unplug_timer = { "unplug_timer", 9 };

struct counts {
	struct trace *trace;
	VECTOR(struct count_row) rows;
	struct map by_key; /* to the index of a row + 1 */
};

static bool is_counted(type_id type)
{
	return type < ARRAY_COUNT(actions) && actions[type].name;
}

struct counts *counts_create(struct pipeline *pipeline, struct trace *trace)
{
	struct counts *counts = NEW(struct counts);

	counts->trace = trace;
	for (type_id type = 0; type < ARRAY_COUNT(actions); type++)
		if (is_counted(type))
			pipeline_want(pipeline, type,
				      BIT(BLOCK_DEVICE) | BIT(BLOCK_BYTES) | BIT(BLOCK_OP) |
					      BIT(BLOCK_RW) |
					      (type == EVENT_BLOCK_UNPLUG ? BIT(UNPLUG_TIMER) : 0));
	return counts;
}

void counts_destroy(struct counts *counts)
{
	VECTOR_FREE(counts->rows);
	map_free(&counts->by_key);
	free(counts);
}

void counts_add(struct counts *counts, const struct batch *batch)
{
	for (uint32_t i = 0; i < batch->first_result; i++) {
		if (!is_counted(batch->type[i]))
			continue;
		struct row row = batch_row(batch, i);
		bool timer = batch->type[i] == EVENT_BLOCK_UNPLUG && row_get(row, UNPLUG_TIMER);
		const struct action *action = timer ? &unplug_timer : &actions[batch->type[i]];
		uint64_t device = row_get(row, BLOCK_DEVICE);
		uint64_t op = row_get(row, BLOCK_OP), rw = row_get(row, BLOCK_RW);
		uint64_t *index =
			map_at(&counts->by_key, device << 4 | action->order, op << 32 | rw);

		if (UNLIKELY(!*index)) {
			*VECTOR_ADD(counts->rows) =
				(struct count_row){ device, action->name, (string_id)op,
						    (string_id)rw, .order = action->order };
			*index = counts->rows.count;
		}
		counts->rows.items[*index - 1].count++;
		counts->rows.items[*index - 1].bytes += row_get(row, BLOCK_BYTES);
	}
}

static int in_order(const void *a, const void *b, void *context)
{
	const struct count_row *left = a, *right = b;
	const struct trace *trace = context;
	int order = COMPARE(left->device, right->device);

	order = order ? order : COMPARE(left->order, right->order);
	order = order ? order
		      : strcmp(trace_string(trace, left->op)->text,
			       trace_string(trace, right->op)->text);
	return order ? order
		     : strcmp(trace_string(trace, left->rw)->text,
			      trace_string(trace, right->rw)->text);
}

const struct count_row *counts_finish(struct counts *counts, size_t *count)
{
	*count = counts->rows.count;
	if (*count)
		qsort_r(counts->rows.items, *count, sizeof(*counts->rows.items), in_order,
			counts->trace);
	return counts->rows.items;
}
