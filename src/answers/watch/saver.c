/* Copies stretches of the history to a recording. */
#include "answers/watch/saver.h"

#include "base/units.h"

/* Hits that overlap share a file, until it covers this long. */
#define FILE_SPAN_MAX_NS (60 * NS_PER_S)

static int write_out(struct saver *saver, int64_t watermark, struct error *err)
{
	struct batch *out = saver->out;

	out->first_result = out->count;
	out->watermark = watermark;
	int result = ktr_writer_add(saver->writer, out, err);

	batch_clear(out);
	/* A sweep does not know of this writer, so it must hold no names between batches. */
	if (result == 0 && saver->files)
		return ktr_writer_flush(saver->writer, err);
	return result;
}

static int go_on(struct saver *saver, struct error *err)
{
	const struct history *history = &saver->history;

	for (; saver->next < history->end; saver->next++) {
		uint32_t index;
		const struct batch *segment = history_at(history, saver->next, &index);

		if (segment->time[index] > saver->until)
			break;
		batch_copy(saver->out, segment, index);
		if (saver->out->count >= BATCH_EVENTS &&
		    write_out(saver, segment->time[index], err) < 0)
			return -1;
	}
	/* The watermark shows a reader for how long an I/O went on without completing. */
	return write_out(saver, MIN(saver->until, saver->out->trace->info.end), err);
}

int saver_finish(struct saver *saver, struct error *err)
{
	if (!saver->files || !saver->writer)
		return 0;
	return hit_files_close(saver->files, TAKE(saver->writer), err);
}

int saver_add(struct saver *saver, const struct batch *batch, struct error *err)
{
	struct history *history = &saver->history;
	bool under_way = saver->writer && saver->begun && saver->next == history->end;

	if (!saver->out)
		saver->out = batch_create(batch->trace);
	history_forget_before(history, history->end - MIN(history->end, saver->capacity));
	for (uint32_t i = 0; i < batch->first_result; i++)
		if (trace_type(batch->trace, batch->type[i])->wanted)
			history_add(history, batch, i);
	if (under_way && go_on(saver, err) < 0)
		return -1;
	return batch->watermark > saver->until ? saver_finish(saver, err) : 0;
}

/* The history may not reach back as far as was asked. */
static int64_t first_time(const struct saver *saver, uint64_t first, int64_t since)
{
	const struct history *history = &saver->history;

	return first == history->first && first < history->end ? history_time(history, first)
							       : since;
}

int saver_save(struct saver *saver, int64_t since, int64_t until, struct error *err)
{
	uint64_t first = history_find(&saver->history, since);

	if (saver->begun && until <= saver->until)
		return 0;
	if (saver->files &&
	    (!saver->writer || since > saver->until || until - saver->since > FILE_SPAN_MAX_NS)) {
		if (saver_finish(saver, err) < 0)
			return -1;
		/* Two calls may have begun at one time, but no two files may share a name. */
		saver->since = saver->begun ? MAX(since, saver->since + 1000) : since;
		saver->writer = hit_files_open(saver->files, saver->out->trace, saver->since, err);
		if (!saver->writer)
			return -1;
		saver->next = first;
	}
	if (first && (!saver->begun || saver->files))
		ktr_writer_limit_copy(saver->writer,
				      (struct copy_limits){ first_time(saver, first, since) });
	/* Without this mark, all that was open at the end of a stretch would seem to hang. */
	if (saver->begun && first > saver->next)
		batch_add_lost(saver->out, MAX(since, saver->until), CPU_UNKNOWN, "watch",
			       saver->until, first - saver->next);
	saver->next = MAX(saver->next, first);
	saver->until = until;
	saver->begun = true;
	return go_on(saver, err);
}

bool saver_can_wait(const struct saver *saver, int64_t since)
{
	return saver->history.end - history_find(&saver->history, since) < saver->capacity / 2;
}

void saver_free(struct saver *saver)
{
	if (saver->files && saver->writer)
		ktr_writer_destroy(saver->writer);
	if (saver->files)
		free(TAKE(saver->files->path));
	history_free(&saver->history);
	if (saver->out)
		batch_destroy(saver->out);
}
