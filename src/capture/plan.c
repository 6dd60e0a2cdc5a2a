/* Works out the capture plan. */
#include "capture/plan.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/units.h"
#include "capture/engine.h"
#include "capture/kept_calls.h"
#include "capture/memory_limit.h"
#include "event/stack.h"
#include "event/wakeup.h"
#include "select/call_filter.h"
#include "select/patterns.h"

#define BUFFER_BYTES_PER_CPU (16 << 20)
#define BUFFER_BYTES_MAX (512 << 20)
#define BUFFER_SHARE_OF_MEMORY 16
#define CALL_EVENTS (EVENT_BIT(SYSCALL_ENTRY) | EVENT_BIT(SYSCALL_RETURN))
#define OWNER_EVENTS (EVENT_BIT(BLOCK_EXTENT) | NEEDS_OWNERS)

static enum scope_kind scope_of(const struct capture_request *request)
{
	if (request->all)
		return SCOPE_SYSTEM;
	if (request->command || request->pids.count || request->cgroups.count)
		return SCOPE_TASKS;
	return SCOPE_DEVICES;
}

static bool has_functions(const struct capture_request *request)
{
	return request->functions.count || request->stop_at.count;
}

/* Those that are captured whatever the consumer wants. */
static uint64_t implied_events(const struct capture_request *request)
{
	uint64_t events = builtin_events(TAKEN_ALWAYS);

	if (has_functions(request))
		events |= EVENT_BIT(FUNC_ENTRY);
	if (request->function_returns)
		events |= EVENT_BIT(FUNC_RETURN);
	if (request->decode)
		events |= EVENT_BIT(SOCKET_TRANSFER);
	return events;
}

bool capture_takes_by_default(const struct capture_request *request, type_id type)
{
	uint64_t events = implied_events(request);
	bool only_devices = request->devices.count && scope_of(request) == SCOPE_DEVICES;

	if (!has_functions(request))
		events |= only_devices ? BLOCK_EVENTS : builtin_events(TAKEN_BY_DEFAULT);
	if (request->neighbours)
		events |= SCHED_EVENTS;
	return type < BUILTIN_EVENTS && events & BIT(type);
}

static int check_request(const struct capture_request *request, struct error *err)
{
	if (scope_of(request) == SCOPE_DEVICES && !request->devices.count)
		return error_usage(err, "record needs a scope: -- COMMAND, -p PID, --cgroup GROUP, "
					"-d DEVICE or -a");
	if (scope_of(request) == SCOPE_DEVICES && has_functions(request))
		return error_usage(
			err, "functions have no device: trace them with -a, -p or -- COMMAND");
	if (request->pids.count && (request->command || request->all))
		return error_usage(
			err, "-p is a scope of its own, and does not go with -a or a command");
	if (request->no_descendants && scope_of(request) != SCOPE_TASKS)
		return error_usage(err, "--no-descendants needs -p or -- COMMAND");
	if (request->neighbours && scope_of(request) == SCOPE_DEVICES)
		return error_usage(
			err, "a device has no neighbours or waits: trace -- COMMAND, -p PID or -a");
	for (size_t i = 0; i < request->calls.names.count; i++)
		if (syscall_name_check(request->calls.names.items[i], err) < 0)
			return error_wrap(err, "--syscall");
	if (request->cgroups.count &&
	    (request->pids.count || request->all || request->no_descendants))
		return error_usage(err, "--cgroup is a scope of its own, and does not go with -a, "
					"-p or --no-descendants");
	if (request->user && !request->command)
		return error_usage(err, "--user needs -- COMMAND");
	if ((request->function_args || request->function_returns) && !request->functions.count)
		return error_usage(err, "--args and --returns need functions (-f)");
	return 0;
}

static void drop_first_engine(struct capture_plan *plan)
{
	plan->engine_count--;
	memmove(plan->engines, plan->engines + 1, plan->engine_count * sizeof(*plan->engines));
}

/* The best engine's reason is the one to tell, so `err` stays as it is. */
int plan_next_engine(struct capture_plan *plan, struct error *err)
{
	struct error later;

	if (plan->request->engine)
		return -1;
	plan->passed_over = *err;
	for (drop_first_engine(plan); plan->engine_count; drop_first_engine(plan))
		if (plan->engines[0]->available(&later) == 0)
			return 0;
	return -1;
}

static int choose_engine(struct capture_plan *plan, struct error *err)
{
	const char *name = plan->request->engine;

	plan->engine_count = engines_ranked(plan->engines);
	while (name && plan->engine_count && strcmp(name, plan->engines[0]->name) != 0)
		drop_first_engine(plan);
	if (!plan->engine_count)
		return error_set(err, "this build has no such capture engine");
	return plan->engines[0]->available(err) == 0 ? 0 : plan_next_engine(plan, err);
}

static uint64_t events_matching(const struct trace *trace, const char *pattern)
{
	uint64_t events = 0;

	for (type_id id = 0; id < BUILTIN_TYPES; id++) {
		const struct event_type *type = trace_type(trace, id);

		if (!pattern_matches(pattern, type))
			continue;
		if (id == RESULT_WAITS)
			events |= EVENT_BIT(WAIT_STATE);
		else
			events |= BIT(type->origin ? type->origin->id : id);
	}
	return events;
}

/* The field is there from the start, so that conditions and queries can name it. */
static int choose_user_stacks(struct capture_plan *plan, struct error *err)
{
	const struct field field = { USER_STACK_FIELD, FIELD_STACK, FIELD_SPARSE | FIELD_APPENDED };
	/* These come from another engine, or need not run in the task that they are about. */
	const uint64_t never = FUNC_EVENTS | EVENT_BIT(PROCESS_SNAPSHOT) | EVENT_BIT(TRACE_LOST) |
			       EVENT_BIT(SCHED_WAKEUP) | EVENT_BIT(WAIT_THROTTLE) |
			       EVENT_BIT(WAIT_MIGRATE) | (BLOCK_EVENTS & ~EVENT_BIT(BLOCK_QUEUE));
	const struct words *patterns = &plan->request->user_stacks;

	for (size_t i = 0; i < patterns->count; i++) {
		uint64_t events = events_matching(plan->trace, patterns->items[i]) & ~never;

		if (!events)
			return error_usage(err,
					   "--user-stack: '%s' is no event that can have one "
					   "(functions and tracepoints cannot; for one call, add "
					   "--syscall NAME to --user-stack syscall)",
					   patterns->items[i]);
		plan->user_stacks |= events;
	}
	/* A call returns to where it came from. */
	if (plan->user_stacks & EVENT_BIT(SYSCALL_ENTRY))
		plan->user_stacks &= ~EVENT_BIT(SYSCALL_RETURN);
	EACH_BIT(id, plan->user_stacks)
		if (!trace_define(plan->trace, trace_type(plan->trace, (type_id)id)->name, &field,
				  1, NULL, err))
			return -1;
	return 0;
}

int plan_begin(struct capture_plan *plan, struct trace *trace,
	       const struct capture_request *request, struct error *err)
{
	*plan = (struct capture_plan){
		.trace = trace,
		.request = request,
		.scope = scope_of(request),
		.descendants = !request->no_descendants,
		.containers = { trace },
		.functions = has_functions(request),
	};
	if (request->decode)
		trace_set_fact(trace, "decode", "yes");
	if (check_request(request, err) < 0 || choose_engine(plan, err) < 0 ||
	    choose_user_stacks(plan, err) < 0 ||
	    cgroups_choose(&plan->cgroups, &request->cgroups, &plan->containers, err) < 0 ||
	    devices_resolve(&request->devices, &plan->devices, err) < 0)
		return -1;
	for (size_t i = 0; i < request->pids.count; i++)
		*VECTOR_ADD(plan->targets) = (struct plan_target){ request->pids.items[i] };
	for (size_t i = 0; i < plan->devices.count; i++) {
		device_note_name(trace, plan->devices.items[i]);
		device_note_name(trace, device_disk(plan->devices.items[i]));
	}
	return 0;
}

void plan_free(struct capture_plan *plan)
{
	VECTOR_FREE(plan->targets);
	chosen_cgroups_free(&plan->cgroups);
	containers_free(&plan->containers);
	VECTOR_FREE(plan->devices);
	VECTOR_FREE(plan->gaps);
}

static uint64_t default_buffer_bytes(const struct trace *trace)
{
	uint64_t wanted = MIN((uint64_t)trace->info.cpus * BUFFER_BYTES_PER_CPU, BUFFER_BYTES_MAX);

	return MIN(wanted, memory_limit_bytes() / BUFFER_SHARE_OF_MEMORY);
}

/* A device has files, and some tasks have I/O, only by way of the owners of pages. */
static bool needs_owners(const struct capture_plan *plan)
{
	if (plan->events & EVENT_BIT(BLOCK_EXTENT))
		return true;
	if (plan->scope == SCOPE_DEVICES)
		return plan->events & FILE_EVENTS;
	return plan->scope == SCOPE_TASKS && (plan->events & BLOCK_EVENTS || plan->request->sync);
}

/* A reader that follows waits needs the calls of every thread, whichever it shows. */
static bool filters_calls(const struct capture_plan *plan)
{
	const struct call_choice *choice = &plan->request->calls;
	bool has_calls = false;

	if (!choice_is_made(choice) || plan->scope == SCOPE_DEVICES ||
	    (choice->reader_filters && trace_type(plan->trace, EVENT_SCHED_SWITCH)->wanted))
		return false;
	EACH_BIT(id, CALL_EVENTS | FILE_EVENTS)
		if (trace_type(plan->trace, (type_id)id)->wanted)
			has_calls = true;
	return has_calls;
}

void plan_choose_events(struct capture_plan *plan)
{
	const struct capture_request *request = plan->request;
	uint64_t implied = implied_events(request) | plan->user_stacks;

	/* The wait events only add to switches and wake-ups, and mean little one by one. */
	EACH_BIT(id, WAIT_EVENTS)
		if (trace_type(plan->trace, (type_id)id)->wanted || implied & BIT(id))
			implied |= WAIT_EVENTS | SCHED_EVENTS;
	plan->neighbours = request->neighbours && plan->scope == SCOPE_TASKS &&
			   plan->engines[0]->has_neighbours;
	plan->events = plan->stacks = plan->gaps.count = 0;
	EACH_BIT(id, implied)
		trace_want(plan->trace, (type_id)id, ALL_FIELDS);
	plan->filters_calls = filters_calls(plan);
	EACH_BIT(id, plan->filters_calls ? CALL_EVENTS | EVENT_BIT(TRACE_OMITTED) : 0)
		trace_want(plan->trace, (type_id)id, ALL_FIELDS);
	for (type_id id = 0; id < BUILTIN_EVENTS; id++) {
		const struct event_type *type = trace_type(plan->trace, id);

		if (!type->wanted ||
		    (plan->scope == SCOPE_DEVICES && !(BIT(id) & (BLOCK_EVENTS | FILE_EVENTS))))
			continue;
		plan->events |= BIT(id);
		if (patterns_match(&request->stacks, type))
			plan->stacks |= BIT(id);
	}
	if (plan->user_stacks & plan->events)
		plan->events |= NEEDS_USER_STACKS;
	if (needs_owners(plan))
		plan->events |= NEEDS_OWNERS;
	plan->buffer_bytes = request->buffer_bytes;
	if (!plan->buffer_bytes)
		plan->buffer_bytes = default_buffer_bytes(plan->trace);
}

struct event_group plan_group(const struct capture_plan *plan, uint64_t events)
{
	unsigned first = (unsigned)__builtin_ctzll(events);
	struct event_group group = { "owners", OWNER_EVENTS };

	if (BIT(first) == NEEDS_USER_STACKS)
		return (struct event_group){ "--user-stack", NEEDS_USER_STACKS };
	if (BIT(first) & OWNER_EVENTS)
		return group;
	const char *name = trace_type(plan->trace, (type_id)first)->name;

	snprintf(group.name, sizeof(group.name), "%.*s", (int)strcspn(name, "."), name);
	group.events = 0;
	for (type_id id = 0; id < BUILTIN_EVENTS; id++)
		if (pattern_matches(group.name, trace_type(plan->trace, id)))
			group.events |= BIT(id) & ~OWNER_EVENTS;
	return group;
}

void plan_add_gap(struct capture_plan *plan, uint64_t events, const char *remedy,
		  const char *format, ...)
{
	struct plan_gap gap = { plan_group(plan, events), .remedy = remedy };
	va_list args;

	for (size_t i = 0; i < plan->gaps.count; i++)
		if (plan->gaps.items[i].group.events == gap.group.events)
			return;
	va_start(args, format);
	vsnprintf(gap.reason, sizeof(gap.reason), format, args);
	va_end(args);
	*VECTOR_ADD(plan->gaps) = gap;
}

void plan_lacks_tracepoint(struct capture_plan *plan, uint64_t events, const char *tracepoint)
{
	plan_add_gap(plan, events,
		     "use a kernel that is built with it, such as the distribution's own",
		     "this kernel has no tracepoint %s", tracepoint);
}

/* "file.* or block.extent" */
static void name_events(const struct capture_plan *plan, uint64_t events, struct buffer *text)
{
	while (events) {
		struct event_group group = plan_group(plan, events);
		type_id first = (type_id)__builtin_ctzll(events);

		buffer_add_string(text, text->size ? " or " : "");
		if (group.events == (events & group.events) && !(group.events & OWNER_EVENTS)) {
			buffer_printf(text, "%s.*", group.name);
			events &= ~group.events;
		} else {
			buffer_add_string(text, trace_type(plan->trace, first)->name);
			events &= ~BIT(first);
		}
	}
}

/* A reader must know whom the trace is about, to tell a thread that is idle from one not seen. */
static void announce_scope(const struct capture_plan *plan)
{
	const char *scope = plan->neighbours ? "neighbours" : "tasks";
	uint64_t events = plan->events & plan->engines[0]->events();

	for (size_t i = 0; i < plan->gaps.count; i++)
		events &= ~plan->gaps.items[i].group.events;
	if (plan->scope != SCOPE_DEVICES)
		trace_set_fact(plan->trace, FACT_SCOPE,
			       plan->scope == SCOPE_SYSTEM ? "system" : scope);
	if (events & EVENT_BIT(WAIT_STATE) && events & EVENT_BIT(SCHED_SWITCH))
		trace_set_fact(plan->trace, FACT_WAITS, "true");
	if (plan->request->command) {
		AUTO(free)
		char *pid = memory_format("%d", plan->targets.items[plan->targets.count - 1].pid);

		trace_set_fact(plan->trace, FACT_COMMAND_PID, pid);
	}
	if (plan->request->neighbours && plan->scope == SCOPE_TASKS && !plan->neighbours)
		trace_warn(plan->trace, "the %s engine cannot add neighbours; -a traces all tasks",
			   plan->engines[0]->name);
}

/* As a user would type it, and not rounded. */
static void add_exact_duration(struct buffer *text, int64_t duration)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	size_t unit = 0;

	for (; unit + 1 < ARRAY_COUNT(units) && duration % 1000 == 0; unit++)
		duration /= 1000;
	buffer_printf(text, "%lld%s", (long long)duration, units[unit]);
}

static void announce_filters(const struct capture_plan *plan)
{
	const struct call_choice *choice = &plan->request->calls;
	AUTO_VALUE(buffer_free) struct buffer options = { 0 };

	if (!choice_is_made(choice) || choice->reader_filters)
		return;
	for (size_t i = 0; i < choice->names.count; i++)
		buffer_printf(&options, "%s%s", i ? "," : " --syscall ", choice->names.items[i]);
	if (choice->failed)
		buffer_add_string(&options, " --failed");
	if (choice->slower_than_ns) {
		buffer_add_string(&options, " --slower-than ");
		add_exact_duration(&options, choice->slower_than_ns);
	}
	if (plan->filters_calls)
		trace_filtered(plan->trace, buffer_string(&options) + 1);
	else
		trace_warn(plan->trace, "%s chooses among system calls, and none are recorded",
			   buffer_string(&options) + 1);
}

void plan_announce(const struct capture_plan *plan)
{
	const struct engine_ops *engine = plan->engines[0];
	const char *why = plan->passed_over.text;
	AUTO_VALUE(buffer_free) struct buffer lacks = { 0 };
	AUTO_VALUE(buffer_free) struct buffer groups = { 0 };

	if (plan->request->decode && !(engine->events() & EVENT_BIT(SOCKET_TRANSFER)))
		trace_warn(plan->trace,
			   "the %s engine cannot read what is behind the arguments of "
			   "calls, so paths and peers are missing",
			   engine->name);
	trace_set_fact(plan->trace, "engine", engine->name);
	announce_filters(plan);
	trace_set_fact(plan->trace, "buffer", size_text(plan->buffer_bytes).text);
	name_events(plan,
		    plan->events & ~(EVENT_BIT(TRACE_OMITTED) | EVENT_BIT(SOCKET_TRANSFER)) &
			    ~engine->events() & ~(NEEDS_OWNERS | NEEDS_USER_STACKS),
		    &lacks);
	if (lacks.size)
		trace_warn(plan->trace, "using the %s engine, which has no %s events%s%s",
			   engine->name, buffer_string(&lacks), *why ? ": " : "", why);
	else if (*why)
		trace_warn(plan->trace, "using the %s engine: %s", engine->name, why);
	if (plan->events & NEEDS_USER_STACKS && strcmp(engine->name, "bpf") != 0)
		trace_warn(plan->trace, "the %s engine has no user stacks", engine->name);
	for (size_t i = 0; i < plan->gaps.count; i++) {
		const struct plan_gap *gap = &plan->gaps.items[i];

		trace_warn(plan->trace, "%s, so %s is incomplete", gap->reason, gap->group.name);
		buffer_printf(&groups, "%s%s", i ? "," : "", gap->group.name);
	}
	if (groups.size)
		trace_set_fact(plan->trace, FACT_INCOMPLETE, buffer_string(&groups));
	announce_scope(plan);
}
