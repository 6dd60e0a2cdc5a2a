/* ktrail export --to perfetto. */
#include "base/units.h"
#include "cli/export_format.h"
#include "cli/messages.h"
#include "export/perfetto/perfetto.h"

static int run(struct reading *reading, const void *options, struct error *err)
{
	struct batch *batch;
	int more;

	if (reading_open_output(reading, NULL, err) < 0)
		return -1;
	reading_want_events(reading);
	AUTO(perfetto_destroy)
	struct perfetto *perfetto = perfetto_create(reading->trace, reading->pipeline,
						    &reading->selection, &reading->out->buffer);

	while ((more = reading_next(reading, &batch, err)) > 0)
		perfetto_add(perfetto, batch);
	if (more < 0)
		return -1;
	perfetto_finish(perfetto);
	uint64_t bytes = reading->out->written + reading->out->buffer.size;

	if (bytes > PERFETTO_BROWSER_BYTES)
		message("warning: at %s, this may be too large for a browser; cut a part out with "
			"--since, --until, -e or -p",
			size_text(bytes).text);
	return 0;
}

static const struct export_format perfetto_format = {
	.name = "perfetto",
	.about = "a timeline for ui.perfetto.dev",
	.binary = true,
	.run = run,
};
REGISTER(export_formats, perfetto_format);
