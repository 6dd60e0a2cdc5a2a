/* The bookkeeping that is the same for every source. */
#include "event/source.h"

#include "base/units.h"

/* A pipe may come from a recorder and never end, so it is read only this far past a window. */
#define PIPE_GRACE_NS (2 * NS_PER_S)

int source_declare(struct source *source, const char *pattern, struct error *err)
{
	return source->ops->declare ? source->ops->declare(source, pattern, err) : 0;
}

int source_start(struct source *source, struct error *err)
{
	if (source->started)
		return 0;
	source->started = true;
	source->watermark = TIME_MIN;
	return source->ops->start ? source->ops->start(source, err) : 0;
}

/* By events: one that a source has taken back out of the batch leaves its row behind. */
static void count_loss(struct trace_info *info, const struct batch *batch)
{
	const struct rows *rows = batch_rows(batch, EVENT_TRACE_LOST);

	for (uint32_t i = 0; rows && rows->count && i < batch->count; i++) {
		if (batch->type[i] != EVENT_TRACE_LOST)
			continue;
		struct row row = batch_row(batch, i);

		info->gaps++;
		info->gaps_uncounted += !row_has(row, LOST_COUNT);
		info->lost += row_get(row, LOST_COUNT);
	}
}

static void note_batch(struct source *source, struct batch *batch)
{
	struct trace_info *info = &source->trace->info;

	if (batch->count) {
		if (info->start == TIME_MIN)
			info->start = batch->time[0];
		batch->watermark = MAX(batch->watermark, batch->time[batch->count - 1]);
	}
	for (uint32_t i = 0; i < batch->count && batch->time[i] < source->watermark; i++)
		info->late++;
	source->watermark = batch->watermark = MAX(batch->watermark, source->watermark);
	if (info->surveyed)
		return;
	if (batch->watermark != TIME_MAX)
		info->end = MAX(info->end, batch->watermark);
	else if (batch->count)
		info->end = MAX(info->end, batch->time[batch->count - 1]);
	count_loss(info, batch);
}

int source_next(struct source *source, struct batch *batch, struct error *err)
{
	batch_clear(batch);
	if (source_start(source, err) < 0)
		return -1;
	if (source->ended)
		return 0;
	batch->watermark = TIME_MIN;
	int result = source->ops->next(source, batch, err);

	/* Not an assignment of the comparison, which QEMU gets wrong: see docs/development.md. */
	if (result <= 0)
		source->ended = true;
	if (result < 0)
		return -1;
	batch->first_result = batch->count;
	note_batch(source, batch);
	return result || batch->count;
}

int source_next_gaps(struct source *source, int64_t until, struct batch *batch, struct error *err)
{
	const struct trace_info *info = &source->trace->info;

	batch_clear(batch);
	if (info->live || (info->surveyed && !info->gaps) ||
	    (!info->bytes && source->watermark > saturating_add(until, PIPE_GRACE_NS)))
		return 0;
	source->trace->gaps_only = true;
	int more = source_next(source, batch, err);

	if (more <= 0)
		return more;
	AUTO(free) bool *keep = NEW_ARRAY(bool, batch->count);

	for (uint32_t i = 0; i < batch->count; i++)
		if (batch->type[i] == EVENT_TRACE_LOST && lost_since(batch, i) < until)
			keep[i] = true;
	batch_retain(batch, keep);
	batch->watermark = until;
	return 1;
}

void source_close(struct source *source)
{
	source->ops->close(source);
}
