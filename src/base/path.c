/* Joins a name to its directory. ".." stays, because the directory before it may be a link. */
#include "base/path.h"

void path_resolve(struct buffer *out, const char *base, const char *name, size_t length)
{
	const char *at = name, *end = name + length;

	out->size = 0;
	if ((!length || *name != '/') && strcmp(base, "/") != 0)
		buffer_add_string(out, *base ? base : "?");
	while (at < end) {
		const char *slash = memchr(at, '/', (size_t)(end - at));
		size_t size = (size_t)((slash ? slash : end) - at);

		if (size > 1 || (size == 1 && *at != '.')) {
			buffer_add_char(out, '/');
			buffer_add(out, at, size);
		}
		at = slash ? slash + 1 : end;
	}
	if (!out->size)
		buffer_add_char(out, '/');
}
