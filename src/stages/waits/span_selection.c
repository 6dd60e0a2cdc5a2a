/* A span is no event, so the selector is shown an empty row of `waits` in its place. */
#include "stages/waits/spans.h"

void span_reader_free(struct span_reader *reader)
{
	if (reader->probe)
		batch_destroy(reader->probe);
	VECTOR_FREE(reader->verdicts);
}

const bool *spans_select(struct span_reader *reader, struct trace *trace, const struct span *spans,
			 size_t count)
{
	struct selector *selector = pipeline_selector(reader->pipeline);
	struct window window = selector_window(selector);
	bool by_task = selector_by_task(selector);

	(void)VECTOR_AT(reader->verdicts, count);
	bool *verdicts = reader->verdicts.items;

	for (size_t i = 0; i < count; i++)
		verdicts[i] = (spans[i].in_scope || (by_task && spans[i].traced)) &&
			      spans[i].end > window.since;
	if (selector_by_type_only(selector))
		return verdicts;
	if (!reader->probe)
		reader->probe = batch_create(trace);
	batch_clear(reader->probe);
	for (size_t i = 0; i < count; i++)
		batch_add_result(reader->probe, RESULT_WAITS, MAX(spans[i].start, window.since),
				 spans[i].cpu, spans[i].who, NO_EVENT);
	selector_apply(selector, reader->probe, verdicts);
	return verdicts;
}
