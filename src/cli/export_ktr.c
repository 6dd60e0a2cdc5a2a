/* ktrail export --to ktr: any input, or a part of it, as a .ktr file. */
#include "cli/export_format.h"
#include "store/writer.h"

static int run(struct reading *reading, const void *options, struct error *err)
{
	struct batch *batch;
	int more;

	if (reading_open_output(reading, "trace.ktr", err) < 0)
		return -1;
	AUTO(ktr_writer_destroy)
	struct ktr_writer *writer = ktr_writer_create(reading->trace, reading->out);

	reading_want_events(reading);
	pipeline_want_loss(reading->pipeline);
	while ((more = reading_next(reading, &batch, err)) > 0)
		if (ktr_writer_add(writer, batch, err) < 0)
			return -1;
	if (more < 0 || ktr_writer_finish(writer, err) < 0)
		return -1;
	return reading->out->temporary ? output_set_aside(reading->out->name, err) : 0;
}

static const struct export_format ktr_format = {
	.name = "ktr",
	.about = "ktrail's own file (default: trace.ktr)",
	.binary = true,
	.run = run,
};
REGISTER(export_formats, ktr_format);
