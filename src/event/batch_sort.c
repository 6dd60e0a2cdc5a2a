/* Sorts a batch. What needs sorting is a few ordered runs, so this merges the runs it finds. */
#include "event/batch.h"

struct key {
	int64_t value;
	uint32_t index;
};

static uint32_t run_end(const struct key *keys, uint32_t start, uint32_t count)
{
	uint32_t end = MIN(start + 1, count);

	while (end < count && keys[end - 1].value <= keys[end].value)
		end++;
	return end;
}

/* Returns whichever of the two arrays holds the result. */
static struct key *merge_runs(struct key *from, struct key *to, uint32_t count)
{
	while (run_end(from, 0, count) < count) {
		for (uint32_t out = 0; out < count;) {
			uint32_t left = out, middle = run_end(from, left, count);
			uint32_t right = middle, end = run_end(from, middle, count);

			while (out < end) {
				bool first =
					right == end ||
					(left < middle && from[left].value <= from[right].value);

				to[out++] = from[first ? left++ : right++];
			}
		}
		struct key *done = to;

		to = from;
		from = done;
	}
	return from;
}

#define PERMUTE(array)                                                                             \
	do {                                                                                       \
		__typeof__(array) moved = spare;                                                   \
		for (uint32_t i = 0; i < count; i++)                                               \
			moved[i] = (array)[sorted[i].index];                                       \
		memcpy((array) + first, moved, count * sizeof(*moved));                            \
	} while (0)

static void sort(struct batch *batch, uint32_t first, bool results)
{
	uint32_t count = batch->count - first;
	struct key *keys = (void *)buffer_reserve(&batch->scratch, 2 * sizeof(*keys) * count);

	for (uint32_t i = first; i < batch->count; i++)
		keys[i - first] = (struct key){ results ? batch->ended_by[i] : batch->time[i], i };
	const struct key *sorted = merge_runs(keys, keys + count, count);
	void *spare = sorted == keys ? keys + count : keys;

	PERMUTE(batch->time);
	PERMUTE(batch->type);
	PERMUTE(batch->cpu);
	PERMUTE(batch->task_info);
	PERMUTE(batch->row);
	if (results)
		PERMUTE(batch->ended_by);
}

void batch_sort(struct batch *batch, uint32_t first)
{
	for (uint32_t i = first + 1; i < batch->count; i++) {
		if (batch->time[i] < batch->time[i - 1]) {
			sort(batch, first, false);
			return;
		}
	}
}

void batch_sort_results(struct batch *batch)
{
	for (uint32_t i = batch->first_result + 1; i < batch->count; i++) {
		if (batch->ended_by[i] < batch->ended_by[i - 1]) {
			sort(batch, batch->first_result, true);
			return;
		}
	}
}
