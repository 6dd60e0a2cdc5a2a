/* trace.dat files. */
#include "import/importer.h"
#include "support/drain.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	struct import_options options = { .raw = size % 4 == 3 };
	struct error err;

	drain_source(import_open_memory(trace, data, size, &options, &err));
	return 0;
}
