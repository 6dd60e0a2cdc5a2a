/* Matches event types against patterns. */
#include "select/patterns.h"

#include <fnmatch.h>

#include "base/suggest.h"

bool pattern_matches(const char *pattern, const struct event_type *type)
{
	size_t length = strlen(pattern);

	if (type->origin)
		return !strcmp(pattern, type->name);
	if (!strchr(pattern, ':') != !strchr(type->name, ':'))
		return false;
	if (!strncmp(pattern, type->name, length) && type->name[length] == '.')
		return true;
	return !fnmatch(pattern, type->name, 0);
}

bool patterns_match(const struct words *patterns, const struct event_type *type)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (pattern_matches(patterns->items[i], type))
			return true;
	return false;
}

static bool has_pattern(const struct words *patterns, const char *pattern)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (!strcmp(patterns->items[i], pattern))
			return true;
	return false;
}

void patterns_expand(struct words *patterns)
{
	static const char *const for_why[] = { "sched", "syscall", "file", "block", "process" };

	for (size_t i = 0; i < ARRAY_COUNT(for_why); i++)
		if (has_pattern(patterns, "wait") && !has_pattern(patterns, for_why[i]))
			*VECTOR_ADD(*patterns) = for_why[i];
}

int pattern_check(struct source *source, const char *pattern, struct error *err)
{
	struct trace *trace = source->trace;
	struct suggestions near = { .wanted = pattern };

	if (strchr(pattern, ':') && source_declare(source, pattern, err) < 0)
		return -1;
	for (size_t i = 0; i < trace->types.count; i++)
		if (pattern_matches(pattern, trace->types.items[i]))
			return 0;
	/* Only the tracepoints that were asked for are known so far. */
	if (strchr(pattern, ':') && source_declare(source, "*:*", err) < 0)
		return -1;
	for (size_t i = 0; i < trace->types.count; i++) {
		const char *name = trace->types.items[i]->name, *dot = strchr(name, '.');

		suggest(&near, name);
		if (dot)
			suggest(&near, trace_copy_text(trace, name, (size_t)(dot - name)));
	}
	error_usage(err, "no event matches '%s'", pattern);
	if (!near.count)
		return error_append(err, " (see ktrail list events)");
	return suggestions_append(&near, err);
}
