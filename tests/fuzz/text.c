/* Traces in text: the kernel's, trace-cmd's, perf's and blkparse's. */
#include "support/drain.h"
#include "support/open_bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	struct source *source = open_bytes(trace, data, size, size % 8 == 7);
	struct error err;

	if (source && size % 8 == 3)
		source_declare(source, "syscalls:*", &err);
	drain_source(source);
	return 0;
}
