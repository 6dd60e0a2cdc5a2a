/* Chooses between a trace's own records and its events. */
#include "export/lket/records.h"

#include "export/lket/counterparts.h"
#include "import/lket/source.h"
#include "stages/pipeline.h"

/* What the original wrote on any machine, with the timing method that counts nanoseconds. */
static const struct lket_header made_up_header = {
	.length = 9,
	.major = 1,
	.minor = 1,
	.endianness = 2,
	.timing = LKET_SCHED_CLOCK,
	.bits = 64,
};

struct lket_records {
	struct lket_reader *reader; /* or NULL */
	struct pipeline *pipeline;
	struct batch *batch;
	uint32_t event;
	struct counterparts counterparts;
};

struct lket_records *lket_records_open(struct source *source, struct error *err)
{
	struct pipeline *pipeline = pipeline_create(source, NULL, err);

	if (!pipeline)
		return NULL;
	struct lket_records *records = NEW(struct lket_records);

	records->pipeline = pipeline;
	records->reader = lket_reader_of(source);
	if (records->reader)
		lket_reader_use_original_order(records->reader);
	pipeline_want_matching(pipeline, NULL);
	pipeline_want(pipeline, EVENT_SYSCALL_RETURN, BIT(SYSCALL_ENTRY_TIME));
	pipeline_want(pipeline, EVENT_FUNC_RETURN, BIT(FUNC_ENTRY_TIME));
	return records;
}

void lket_records_close(struct lket_records *records)
{
	counterparts_free(&records->counterparts);
	pipeline_destroy(records->pipeline);
	free(records);
}

const struct lket_header *lket_records_header(const struct lket_records *records)
{
	return records->reader ? lket_reader_header(records->reader) : &made_up_header;
}

int lket_records_next(struct lket_records *records, const struct lket_record **record,
		      struct error *err)
{
	/* Once the reader is drained, the pipeline has no events left, only the inputs' errors. */
	*record = records->reader ? lket_reader_next(records->reader) : NULL;
	if (*record)
		return 1;
	while (!records->batch || records->event >= records->batch->count) {
		int more = pipeline_next(records->pipeline, &records->batch, err);

		if (more <= 0)
			return more;
		records->event = 0;
	}
	*record = counterpart_of(&records->counterparts, records->batch, records->event++);
	return 1;
}
