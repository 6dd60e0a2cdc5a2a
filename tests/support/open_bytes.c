/* Keeps fuzz targets to the project's own parsers. */
#include "support/open_bytes.h"

struct source *open_bytes(struct trace *trace, const void *data, size_t size, bool raw)
{
	static const char *const dump_magics[] = { "\177ELF", "KDUMP", "makedumpfile" };
	struct error err;

	for (size_t i = 0; i < ARRAY_COUNT(dump_magics); i++)
		if (size >= strlen(dump_magics[i]) &&
		    !memcmp(data, dump_magics[i], strlen(dump_magics[i])))
			return NULL;
	return import_open_memory(trace, data, size, &(struct import_options){ .raw = raw }, &err);
}
