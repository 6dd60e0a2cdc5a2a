/* Opens and finishes the file of --save. */
#include "cli/saving.h"

#include "cli/signals.h"

int saving_open(struct saving *saving, struct reading *reading, const char *path, struct error *err)
{
	const char *output = reading->options->output ? reading->options->output : "-";

	if (!strcmp(path, output))
		return error_usage(err, "--save %s: the command's own output goes there (see -o)",
				   path);
	if (reading_check_output(reading, path, err) < 0)
		return -1;
	saving->out = output_open(path, OUTPUT_WHOLE, err);
	if (!saving->out)
		return -1;
	if (saving->out->terminal)
		return error_usage(err, "--save: a recording is not for a terminal");
	reading->stop = signals_catch_stop();
	saving->writer = ktr_writer_create(reading->trace, saving->out);
	return 0;
}

int saving_finish(struct saving *saving, struct error *err)
{
	if (!saving->writer)
		return 0;
	return ktr_writer_finish(saving->writer, err) < 0 ? -1 : output_finish(saving->out, err);
}

void saving_close(struct saving *saving)
{
	if (saving->writer)
		ktr_writer_destroy(saving->writer);
	if (saving->out)
		output_close(saving->out);
	*saving = (struct saving){ 0 };
}
