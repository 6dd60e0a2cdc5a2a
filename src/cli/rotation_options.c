/* Tells a size from a time, and a count from a size. */
#include "cli/rotation_options.h"

#include "base/units.h"
#include "cli/messages.h"

#define ROTATE_NS_MIN (100 * NS_PER_MS)
#define KEEP_BYTES_MIN (256 << 10)

/* What could be either, as "10m" and "4096" can, is a size. */
static int parse_rotate(const char *text, struct ktr_limits *limits, struct error *err)
{
	uint64_t bytes;

	if (parse_size(text, &bytes, err) == 0) {
		if (!bytes)
			return error_usage(err, "it must be more than 0");
		if (text[strlen(text) - 1] == 'm')
			message("warning: --rotate %s is a size, %s (for minutes, write %sin)",
				text, size_text(bytes).text, text);
		limits->rotate_bytes = bytes;
		return 0;
	}
	if (parse_duration(text, &limits->rotate_ns, err) < 0)
		return error_usage(err, "'%s' is not a size like 64M, or a time like 1h", text);
	if (limits->rotate_ns < ROTATE_NS_MIN)
		return error_usage(err, "a time must be at least %s",
				   duration_text(ROTATE_NS_MIN).text);
	return 0;
}

static int parse_keep(const char *text, struct ktr_limits *limits, struct error *err)
{
	uint64_t count;

	if (parse_uint(text, &count)) {
		limits->keep_files = count;
		return 0;
	}
	if (parse_size(text, &limits->keep_bytes, err) < 0)
		return error_usage(err, "'%s' is not a number of parts, or a size like 10G", text);
	if (limits->keep_bytes < KEEP_BYTES_MIN)
		return error_usage(err, "a size must be at least %s",
				   size_text(KEEP_BYTES_MIN).text);
	return 0;
}

int rotation_options_parse(const struct words *rotate, const struct words *keep,
			   struct ktr_limits *limits, struct error *err)
{
	for (size_t i = 0; i < rotate->count; i++)
		if (parse_rotate(rotate->items[i], limits, err) < 0)
			return error_wrap(err, "--rotate");
	for (size_t i = 0; i < keep->count; i++)
		if (parse_keep(keep->items[i], limits, err) < 0)
			return error_wrap(err, "--keep");
	if ((limits->keep_files || limits->keep_bytes) && !rotate->count)
		return error_usage(err, "--keep needs --rotate");
	return 0;
}
