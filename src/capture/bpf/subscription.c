/* Translates wanted events into kinds of record. */
#include "capture/bpf/subscription.h"

#include <fnmatch.h>

_Static_assert(BUILTIN_TYPES < 63 && RECORD_KINDS <= 64, "sets of them fit in one word");

/* The events that each kind of record can yield. */
static const uint64_t events_of_kind[RECORD_KINDS] = {
	[RECORD_CALL_ENTRY] = BIT(EVENT_SYSCALL_ENTRY),
	[RECORD_CALL_RETURN] = BIT(EVENT_SYSCALL_RETURN),
	[RECORD_FILE_ENTRY] = BIT(EVENT_SYSCALL_ENTRY),
	[RECORD_FILE_RETURN] = BIT(EVENT_SYSCALL_RETURN) | FILE_EVENTS,
	[RECORD_OPEN_FAILED] = BIT(EVENT_SYSCALL_RETURN) | BIT(EVENT_FILE_OPEN),
	[RECORD_FORK] = BIT(EVENT_PROCESS_FORK),
	[RECORD_EXEC] = BIT(EVENT_PROCESS_EXEC),
	[RECORD_RENAME] = BIT(EVENT_PROCESS_RENAME),
	[RECORD_EXIT] = BIT(EVENT_PROCESS_EXIT),
	[RECORD_SWITCH] = BIT(EVENT_SCHED_SWITCH),
	[RECORD_WAKEUP] = BIT(EVENT_SCHED_WAKEUP),
	[RECORD_FAULT] = BIT(EVENT_PAGE_FAULT),
	[RECORD_RECEIVE] = BIT(EVENT_NET_RECEIVE),
	[RECORD_TRANSMIT] = BIT(EVENT_NET_TRANSMIT),
	[RECORD_SIGNAL_SEND] = BIT(EVENT_SIGNAL_SEND),
	[RECORD_SIGNAL_DELIVER] = BIT(EVENT_SIGNAL_DELIVER),
	[RECORD_IRQ_ENTRY] = BIT(EVENT_IRQ_ENTRY),
	[RECORD_IRQ_RETURN] = BIT(EVENT_IRQ_RETURN),
	[RECORD_QUEUE] = BIT(EVENT_BLOCK_QUEUE) | BIT(EVENT_BLOCK_EXTENT),
	[RECORD_REMAP] = BIT(EVENT_BLOCK_REMAP),
	[RECORD_SPLIT] = BIT(EVENT_BLOCK_SPLIT),
	[RECORD_GETRQ] = BIT(EVENT_BLOCK_GETRQ),
	[RECORD_BACKMERGE] = BIT(EVENT_BLOCK_BACKMERGE),
	[RECORD_FRONTMERGE] = BIT(EVENT_BLOCK_FRONTMERGE),
	[RECORD_BIO_COMPLETE] = BIT(EVENT_BLOCK_COMPLETE),
	[RECORD_ABSORB] = BIT(EVENT_BLOCK_BACKMERGE),
	[RECORD_INSERT] = BIT(EVENT_BLOCK_INSERT),
	[RECORD_ISSUE] = BIT(EVENT_BLOCK_ISSUE),
	[RECORD_REQUEUE] = BIT(EVENT_BLOCK_REQUEUE),
	[RECORD_COMPLETE] = BIT(EVENT_BLOCK_COMPLETE),
	[RECORD_REQUEST_REMAP] = BIT(EVENT_BLOCK_REMAP),
	[RECORD_PLUG] = BIT(EVENT_BLOCK_PLUG),
	[RECORD_UNPLUG] = BIT(EVENT_BLOCK_UNPLUG),
};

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

uint64_t subscription_events(const struct engine_context *context)
{
	const struct capture_request *request = context->request;
	uint64_t events = 0;

	for (type_id type = 0; type < EVENT_FUNC_ENTRY; type++)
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

/* A pattern names an event or its group. */
static bool pattern_matches(const char *pattern, size_t length, const char *name)
{
	AUTO(free) char *glob = memory_copy_text(pattern, length);

	return !fnmatch(glob, name, 0) || (!strncmp(name, glob, length) && name[length] == '.');
}

static bool list_matches(const char *list, const char *name)
{
	for (size_t length; *list; list += length + (list[length] == ',')) {
		length = strcspn(list, ",");
		if (pattern_matches(list, length, name))
			return true;
	}
	return false;
}

uint64_t subscription_stacks(const struct engine_context *context)
{
	const struct words *lists = &context->request->stacks;
	uint64_t stacks = 0;

	EACH_BIT(type, subscription_events(context) & ~NEEDS_OWNERS)
		for (size_t i = 0; i < lists->count; i++)
			if (list_matches(lists->items[i],
					 trace_type(context->trace, (type_id)type)->name))
				stacks |= BIT(type);
	return stacks;
}

void subscription_settle(const struct engine_context *context, struct settings *settings)
{
	uint64_t events = subscription_events(context), stacks = subscription_stacks(context);

	for (unsigned kind = 0; kind < RECORD_KINDS; kind++) {
		settings->wanted |= events & events_of_kind[kind] ? BIT(kind) : 0;
		settings->stacks |= stacks & events_of_kind[kind] ? BIT(kind) : 0;
	}
	if (stacks & FILE_EVENTS)
		settings->stacks |= BIT(RECORD_CALL_RETURN);
	for (size_t i = 0; i < ARRAY_COUNT(file_roles); i++)
		if (events & BIT(file_roles[i].type))
			settings->file_events |= file_roles[i].role;
	settings->chosen_disks = context->request->devices.count > 0;
	if (events & NEEDS_OWNERS)
		settings->owners = subscription_is_for_processes(context->request) ? OWNERS_OF_SCOPE
										   : OWNERS_OF_ALL;
}
