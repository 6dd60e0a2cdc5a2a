/* Translates the plan into the programs' settings. */
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/bpf/call_shapes.h"
#include "capture/bpf/counters.h"
#include "capture/bpf/loader.h"
#include "capture/bpf/rings.h"

static const struct {
	type_id type;
	unsigned role;
} file_roles[] = {
	{ EVENT_FILE_OPEN, CALL_OPENS },
	{ EVENT_FILE_READ, CALL_READS },
	{ EVENT_FILE_WRITE, CALL_WRITES },
	{ EVENT_FILE_SYNC, CALL_SYNCS },
};

static void choose_user_stacks(struct settings *settings, uint64_t events)
{
	settings->event_user_stacks = events;
	settings->mmap_call = SYS_mmap;
	settings->mprotect_call = SYS_mprotect;
	for (unsigned kind = 0; kind < RECORD_KINDS; kind++)
		if (events & ~EVENT_BIT(WAIT_STATE) & decoders[kind].events)
			settings->user_stacks |= BIT(kind);
	for (size_t i = 0; i < ARRAY_COUNT(file_roles); i++)
		if (events & BIT(file_roles[i].type) && !(events & EVENT_BIT(SYSCALL_RETURN)))
			settings->user_stack_roles |= file_roles[i].role;
}

void settings_from_plan(struct settings *settings, const struct capture_plan *plan, uint64_t events,
			uint64_t buffer_bytes)
{
	*settings = (struct settings){
		.events = events,
		.event_stacks = plan->stacks & events & ~FUNC_EVENTS,
		.whole_system = plan->scope == SCOPE_SYSTEM,
		.neighbours = plan->neighbours,
		.descendants = plan->descendants,
		.decode = plan->request->decode,
		.page_bits = (__u8)__builtin_ctz((unsigned)getpagesize()),
		.chosen_cgroups = plan->cgroups.count > 0,
		.chosen_disks = plan->devices.count > 0,
	};
	for (unsigned kind = 0; kind < RECORD_KINDS; kind++)
		if (settings->event_stacks & decoders[kind].events)
			settings->stacks |= BIT(kind);
	for (size_t i = 0; i < ARRAY_COUNT(file_roles); i++)
		if (events & BIT(file_roles[i].type))
			settings->file_events |= file_roles[i].role;
	if (plan->scope == SCOPE_DEVICES)
		settings->device_file_events = settings->file_events;
	if (events & NEEDS_OWNERS)
		settings->owners = plan_narrows_io(plan) ? OWNERS_OF_SCOPE : OWNERS_OF_ALL;
	if (events & NEEDS_USER_STACKS)
		choose_user_stacks(settings, plan->user_stacks & events);
	rings_plan(buffer_bytes, settings);
	call_shapes_fill(settings->calls);
	call_readings_fill(settings->readings);
	if (events & WAIT_EVENTS)
		sleep_objects_fill(settings->sleep_objects);
	counters_plan(settings, plan);
	if (getrandom(&settings->secret, sizeof(settings->secret), GRND_INSECURE) < 0)
		settings->secret = (uint32_t)getpid() * 0x9e3779b9U;
}
