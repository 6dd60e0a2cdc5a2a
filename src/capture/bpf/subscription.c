/* Translates wanted events into kinds of record. */
#include "capture/bpf/subscription.h"

#include "capture/bpf/decoder.h"
#include "select/patterns.h"

static const struct {
	type_id type;
	unsigned role;
} file_roles[] = {
	{ EVENT_FILE_OPEN, CALL_OPENS },
	{ EVENT_FILE_READ, CALL_READS },
	{ EVENT_FILE_WRITE, CALL_WRITES },
	{ EVENT_FILE_SYNC, CALL_SYNCS },
};

bool subscription_is_for_processes(const struct capture_request *request)
{
	return !request->all && (request->command || request->pids.count);
}

static uint64_t subscription_events(const struct engine_context *context)
{
	const struct capture_request *request = context->request;
	uint64_t events = 0;

	for (type_id type = 0; type < BUILTIN_EVENTS; type++)
		if (trace_type(context->trace, type)->wanted)
			events |= BIT(type);
	/* A device alone puts no task in scope. It does have files, which ownership follows. */
	if (!request->all && !subscription_is_for_processes(request))
		events = (events & (BLOCK_EVENTS | FILE_EVENTS)) |
			 (events & FILE_EVENTS ? NEEDS_OWNERS : 0);
	if (events & BIT(EVENT_BLOCK_EXTENT) ||
	    (subscription_is_for_processes(request) && (events & BLOCK_EVENTS || request->sync)))
		events |= NEEDS_OWNERS;
	return events;
}

void subscription_settle(const struct engine_context *context, struct settings *settings)
{
	uint64_t events = settings->events = subscription_events(context) & ~FUNC_EVENTS;

	EACH_BIT(type, events & ~NEEDS_OWNERS)
		if (patterns_match(&context->request->stacks, trace_type(context->trace, type)))
			settings->event_stacks |= BIT(type);
	for (unsigned kind = 0; kind < RECORD_KINDS; kind++)
		if (settings->event_stacks & decoders[kind].events)
			settings->stacks |= BIT(kind);
	for (size_t i = 0; i < ARRAY_COUNT(file_roles); i++)
		if (events & BIT(file_roles[i].type))
			settings->file_events |= file_roles[i].role;
	settings->chosen_disks = context->request->devices.count > 0;
	if (events & NEEDS_OWNERS)
		settings->owners = subscription_is_for_processes(context->request) ? OWNERS_OF_SCOPE
										   : OWNERS_OF_ALL;
}
