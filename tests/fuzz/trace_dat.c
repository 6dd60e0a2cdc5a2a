/* trace.dat files. */
#include "support/drain.h"
#include "support/open_bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();

	drain_source(open_bytes(trace, data, size, size % 4 == 3));
	return 0;
}
