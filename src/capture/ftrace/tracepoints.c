/* From wanted types to enabled tracepoints. */
#include "capture/ftrace/tracepoints.h"

#include <fcntl.h>
#include <inttypes.h>

#include "ftrace/builtins.h"
#include "select/patterns.h"

static bool in_system(const char *path, const char *system)
{
	size_t length = strlen(system);

	return !strncmp(path, system, length) && path[length] == '/';
}

/* Takes the path over. */
static struct tracepoint *tracepoint_at(struct tracepoints *tracepoints, char *path, size_t among)
{
	for (size_t i = 0; i < among; i++) {
		if (!strcmp(tracepoints->all.items[i].path, path)) {
			free(path);
			return &tracepoints->all.items[i];
		}
	}
	struct tracepoint *tracepoint = VECTOR_ADD(tracepoints->all);

	*tracepoint = (struct tracepoint){ path, .block = in_system(path, "block") };
	return tracepoint;
}

struct tracepoints tracepoints_wanted(const struct engine_context *context)
{
	const struct trace *trace = context->trace;
	const struct words *stacks = &context->plan->request->stacks;
	struct tracepoints wanted = { 0 };
	size_t count;
	const struct ftrace_origin *origins = ftrace_origins(&count);

	for (size_t i = 0; context->first && i < count; i++) {
		const struct event_type *type = trace_type(trace, origins[i].type);

		/* Any scope needs the process events, for the names of its tasks. */
		if (!((context->plan->events | PROCESS_EVENTS) & BIT(type->id)))
			continue;
		struct tracepoint *tracepoint = tracepoint_at(
			&wanted, memory_format("%s/%s", origins[i].system, origins[i].name),
			wanted.all.count);

		if (!origins[i].optional)
			tracepoint->needed_by |= BIT(type->id);
		tracepoint->stack |= patterns_match(stacks, type);
	}
	for (size_t id = BUILTIN_TYPES, built_in = wanted.all.count; id < trace->types.count;
	     id++) {
		const struct event_type *type = trace->types.items[id];

		if (!type->wanted || !strchr(type->name, ':'))
			continue;
		char *path = memory_copy_string(type->name);

		*strchr(path, ':') = '/';
		struct tracepoint *tracepoint = tracepoint_at(&wanted, path, built_in);

		tracepoint->named = true;
		tracepoint->stack |= patterns_match(stacks, type);
	}
	return wanted;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
	for (size_t i = 0; i < tracepoints->all.count; i++)
		free(tracepoints->all.items[i].path);
	VECTOR_FREE(tracepoints->all);
}

static uint64_t partition_fact(uint32_t device, const char *fact)
{
	AUTO(free)
	char *path = memory_format("/sys/dev/block/%u:%u/%s", device_major(device),
				   device_minor(device), fact);

	return tracefs_number(AT_FDCWD, path, "");
}

/* The block layer names the whole disk, and a file system the partition that it is on. */
static void add_device_filter(struct buffer *filter, const struct device_list *devices, bool block)
{
	for (size_t i = 0; i < devices->count; i++) {
		uint32_t device = devices->items[i], disk = device_disk(device);

		buffer_printf(filter, "%sdev==%u", i ? "||" : "", device);
		if (!block || disk == device)
			continue;
		uint64_t start = partition_fact(device, "start");

		buffer_printf(filter, "||(dev==%u&&sector>=%" PRIu64 "&&sector<%" PRIu64 ")", disk,
			      start, start + partition_fact(device, "size"));
	}
}

/* What the recorder does to others is part of the picture, and makes no more work for it. */
static bool concerns_others(const struct tracepoint *tracepoint)
{
	static const char *const systems[] = { "block", "sched", "signal", "task" };

	for (size_t i = 0; i < ARRAY_COUNT(systems); i++)
		if (in_system(tracepoint->path, systems[i]))
			return true;
	return false;
}

int tracepoint_enable(const struct tracepoint *tracepoint, const struct instance *instance,
		      const struct tracepoint_scope *scope, struct error *err)
{
	AUTO(free) char *switch_path = memory_format("events/%s/enable", tracepoint->path);
	AUTO(free) char *format = memory_format("events/%s/format", tracepoint->path);
	AUTO_VALUE(buffer_free) struct buffer filter = { 0 };

	/* The tracers' own records have formats, but no switch. */
	if (!tracefs_has(instance->folder, switch_path)) {
		if (tracepoint->needed_by)
			plan_lacks_tracepoint(scope->plan, tracepoint->needed_by,
					      strchr(tracepoint->path, '/') + 1);
		return 0;
	}
	if (scope->plan->devices.count &&
	    (tracepoint->block || scope->plan->scope == SCOPE_DEVICES)) {
		if (tracefs_mentions(instance->folder, format, "dev_t dev;"))
			add_device_filter(&filter, &scope->plan->devices, tracepoint->block);
		else if (tracepoint->block || tracepoint->named)
			return 0;
	}
	if (!filter.size && scope->filter && !concerns_others(tracepoint))
		buffer_add_string(&filter, scope->filter);
	if (instance_enable(instance, tracepoint->path, buffer_string(&filter), tracepoint->stack,
			    err) < 0)
		return -1;
	return 1;
}
