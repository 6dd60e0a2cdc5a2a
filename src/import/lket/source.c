/* The importer for LKET. */
#include "import/lket/source.h"

#include "base/units.h"
#include "import/importer.h"
#include "import/lket/layout.h"
#include "import/lket/translation.h"

struct lket_source {
	struct source source;
	struct lket_reader *reader;
	struct lket_translation *translation;
};

static int lket_next(struct source *source, struct batch *batch, struct error *err)
{
	struct lket_source *lket = CONTAINER_OF(source, struct lket_source, source);
	struct trace_info *info = &source->trace->info;
	const struct lket_record *record;

	while (batch->count < BATCH_EVENTS && (record = lket_reader_next(lket->reader))) {
		if (lket_translate(lket->translation, record, batch, err) < 0)
			return -1;
		info->cpus = MAX(info->cpus, record->cpu + 1);
	}
	batch_sort(batch, 0);
	return batch->count > 0;
}

static void lket_close(struct source *source)
{
	struct lket_source *lket = CONTAINER_OF(source, struct lket_source, source);

	lket_translation_destroy(lket->translation);
	lket_reader_close(lket->reader);
	free(lket);
}

static const struct source_ops lket_ops = { .next = lket_next, .close = lket_close };

/* A file without the header has no mark but its name, which is enough to say what is missing. */
static bool lket_recognises(struct input *in)
{
	struct cursor bytes = input_peek(in, LKET_HEAD_MAX);
	struct lket_head head;

	if (lket_has_header(in))
		return true;
	for (int guess = 0; guess < 6 && strstr(basename(in->name), "stpd_cpu"); guess++) {
		struct lket_header header = { (char)('D' + guess / 2), guess % 2 };

		if (lket_parse_head(&header, bytes, &head) > 0 && head.system_size < 1024)
			return true;
	}
	return false;
}

/* Cycles become nanoseconds from the start. The other two clocks keep their own zero. */
static void describe_trace(struct trace *trace, const struct lket_header *header, int64_t start)
{
	struct trace_info *info = &trace->info;

	info->clock = lket_timing_name(header->timing);
	info->start = header->timing == LKET_SCHED_CLOCK ? start : 0;
	if (header->timing == LKET_GETTIMEOFDAY)
		info->start = info->wall_start = (int64_t)((uint64_t)start * NS_PER_US);
	trace_set_fact(trace, "lket.layout", (char[]){ header->layout, '\0' });
	trace_set_fact(trace, "lket.byte_order", header->big_endian ? "big" : "little");
}

static struct source *lket_open(struct trace *trace, struct input *const *inputs, size_t count,
				const struct import_options *options, struct error *err)
{
	struct lket_reader *reader = lket_reader_open(trace, inputs, count, err);

	if (!reader)
		return NULL;
	const struct lket_header *header = lket_reader_header(reader);
	struct lket_source *lket = NEW(struct lket_source);

	lket->source = (struct source){ .ops = &lket_ops, .trace = trace };
	lket->reader = reader;
	lket->translation = lket_translation_create(trace, header, options->raw);
	describe_trace(trace, header, lket_reader_start(reader));
	return &lket->source;
}

static const struct importer lket_importer = {
	.name = "lket",
	.recognises = lket_recognises,
	.open = lket_open,
};
REGISTER(importers, lket_importer);

struct lket_reader *lket_reader_of(struct source *imported)
{
	struct source *source = import_inner(imported);

	if (source->ops != &lket_ops)
		return NULL;
	return CONTAINER_OF(source, struct lket_source, source)->reader;
}
