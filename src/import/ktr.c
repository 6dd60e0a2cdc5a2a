/* ktrail's own files, as one more format. */
#include "import/importer.h"
#include "store/reader.h"

static struct source *open_ktr(struct trace *trace, struct input *const *inputs, size_t count,
			       const struct import_options *options, struct error *err)
{
	return ktr_open(trace, inputs, count, err);
}

static const struct importer ktr_importer = {
	.name = "ktr",
	.recognises = ktr_recognises,
	.recognises_damaged = ktr_recognises_damaged,
	.open = open_ktr,
};
REGISTER(importers, ktr_importer);
