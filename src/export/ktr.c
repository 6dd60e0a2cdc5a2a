/* ktrail export --to ktr: any input, or a part of it, as a .ktr file. */
#include "export/format.h"
#include "store/writer.h"

static int run(struct export_job *job, struct error *err)
{
	struct batch *batch;
	int more;

	AUTO(ktr_writer_destroy)
	struct ktr_writer *writer = ktr_writer_create(job->trace, job->out);

	job->want_events(job);
	pipeline_want_loss(job->pipeline);
	while ((more = job->next(job, &batch, err)) > 0)
		if (ktr_writer_add(writer, batch, err) < 0)
			return -1;
	if (more < 0 || ktr_writer_finish(writer, err) < 0)
		return -1;
	return job->out->temporary ? output_set_aside(job->out->name, err) : 0;
}

static const struct export_format ktr_format = {
	.name = "ktr",
	.about = "ktrail's own file (default: trace.ktr)",
	.output = EXPORT_BINARY,
	.default_path = "trace.ktr",
	.run = run,
};
REGISTER(export_formats, ktr_format);
