/* The running kernel as a source: runs the engines in step until the scope ends. */
#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "capture/engines.h"
#include "capture/launch.h"

#define POLL_PERIOD_MS 10
/* How long a CPU may take between stamping an event and committing it. */
#define COMMIT_MARGIN_NS (5 * NS_PER_MS)
#define BUFFER_BYTES_PER_CPU (16 << 20)
#define BUFFER_SHARE_OF_MEMORY 16
#define HISTORY_NS NS_PER_S
#define INTERRUPT_GRACE_NS NS_PER_S

enum phase {
	PHASE_RUNNING,
	PHASE_SETTLING,
	PHASE_DRAINING,
	PHASE_DONE
};

struct live {
	struct source source;
	const struct capture_request *request;
	struct tasks *tasks;
	struct engine_context contexts[ENGINES_MAX];
	struct engine *engines[ENGINES_MAX];
	size_t engine_count;
	struct launch launch;
	VECTOR(struct pollfd) watched; /* the processes of the scope, then the engines */
	size_t process_count;
	enum phase phase;
	bool behind, command_outlived;
	int64_t deadline, stopped_at;
};

static struct live *live_of(const struct source *source)
{
	return CONTAINER_OF(source, struct live, source);
}

bool capture_takes_by_default(const struct capture_request *request, type_id type)
{
	if (type >= BUILTIN_EVENTS)
		return false;
	if (builtin_events(TAKEN_ALWAYS) & BIT(type))
		return true;
	if (request->functions.count || request->stop_at.count)
		return type == EVENT_FUNC_ENTRY ||
		       (type == EVENT_FUNC_RETURN && request->function_returns);
	if (request->devices.count && !request->command && !request->pids.count && !request->all)
		return type_is_block(type);
	return builtin_events(TAKEN_BY_DEFAULT) & BIT(type);
}

static int live_declare(struct source *source, const char *pattern, struct error *err)
{
	struct live *live = live_of(source);

	for (size_t i = 0; i < live->engine_count; i++) {
		struct engine *engine = live->engines[i];

		if (engine->ops->declare && engine->ops->declare(engine, pattern, err) < 0)
			return -1;
	}
	return 0;
}

static void complete_subscription(struct live *live)
{
	struct trace *trace = live->source.trace;
	const struct capture_request *request = live->request;
	size_t kept = 1;

	for (type_id type = EVENT_PROCESS_SNAPSHOT; type_is_process(type); type++)
		trace_want(trace, type, ALL_FIELDS);
	if (request->functions.count || request->stop_at.count)
		trace_want(trace, EVENT_FUNC_ENTRY, ALL_FIELDS);
	if (request->function_returns)
		trace_want(trace, EVENT_FUNC_RETURN, ALL_FIELDS);
	for (size_t i = 1; i < live->engine_count; i++) {
		struct engine *engine = live->engines[i];

		if (engine->ops->needed && engine->ops->needed(engine))
			live->engines[kept++] = engine;
		else
			engine->ops->close(engine);
	}
	live->engine_count = kept;
}

static uint64_t buffer_budget(const struct live *live)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t usual = (uint64_t)live->source.trace->info.cpus * BUFFER_BYTES_PER_CPU;

	return live->request->buffer_bytes ? live->request->buffer_bytes
					   : MIN(usual, memory / BUFFER_SHARE_OF_MEMORY);
}

static int watch_process(struct live *live, pid_t pid, struct error *err)
{
	int fd = pidfd_open(pid, 0);

	if (fd < 0 && errno == ESRCH)
		return error_set(err, "there is no process %d", pid);
	if (fd < 0 && (errno == EINVAL || errno == ENOENT))
		return error_set(err, "%d is a thread; name its process", pid);
	if (fd < 0)
		return error_errno(err, "cannot watch process %d", pid);
	*VECTOR_ADD(live->watched) = (struct pollfd){ fd, POLLIN };
	live->process_count++;
	return 0;
}

void engine_stamp_start(struct trace *trace)
{
	struct trace_info *info = &trace->info;
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);
	info->start = info->end = monotonic_ns();
	info->wall_start = wall.tv_sec * NS_PER_S + wall.tv_nsec;
}

static int live_start(struct source *source, struct error *err)
{
	struct live *live = live_of(source);
	const struct capture_request *request = live->request;

	if (request->command && (launch_prepare(&live->launch, request, err) < 0 ||
				 watch_process(live, live->launch.pid, err) < 0))
		return -1;
	for (size_t i = 0; i < request->pids.count && !request->command; i++)
		if (watch_process(live, request->pids.items[i], err) < 0)
			return -1;
	complete_subscription(live);
	engine_stamp_start(source->trace);
	for (size_t i = 0; i < ENGINES_MAX; i++) {
		live->contexts[i].command = live->launch.pid;
		live->contexts[i].buffer_bytes = buffer_budget(live) / live->engine_count;
	}
	for (size_t i = 0; i < live->engine_count; i++) {
		if (live->engines[i]->ops->start(live->engines[i], err) < 0)
			return -1;
		*VECTOR_ADD(live->watched) = (struct pollfd){ live->engines[i]->wake_fd, POLLIN };
	}
	/* A command has done nothing yet, whichever engines have been set up since. */
	if (request->command && !request->all)
		engine_stamp_start(source->trace);
	live->deadline = request->duration_ns ? saturating_add(monotonic_ns(), request->duration_ns)
					      : TIME_MAX;
	return 0;
}

/* Waits a moment, unless there is a backlog. Returns whether any process of the scope is left. */
static bool wait_and_watch(struct live *live)
{
	int64_t left_ms = (live->deadline - monotonic_ns()) / NS_PER_MS + 1;
	int timeout = live->behind ? 0
				   : (int)(live->phase == PHASE_RUNNING
						   ? MIN(POLL_PERIOD_MS, MAX(left_ms, 0))
						   : 1);
	bool any = false;

	if (poll(live->watched.items, live->watched.count, timeout) < 0)
		return true;
	for (size_t i = 0; i < live->process_count; i++) {
		struct pollfd *process = &live->watched.items[i];

		if (process->revents) {
			close(process->fd);
			process->fd = -1;
		}
		any |= process->fd >= 0;
	}
	return any || !live->process_count;
}

/* Ctrl-C reaches the command too, which gets a moment to end by itself, and be seen to. */
static void heed_stop(struct live *live)
{
	if (live->request->stop && *live->request->stop) {
		bool shared = live->request->command && *live->request->stop == SIGINT;

		live->deadline =
			MIN(live->deadline, monotonic_ns() + (shared ? INTERRUPT_GRACE_NS : 0));
	}
}

static void advance_phase(struct live *live)
{
	heed_stop(live);
	bool goes_on = wait_and_watch(live) && monotonic_ns() < live->deadline;
	bool settled = true;

	for (size_t i = 0; i < live->engine_count; i++)
		if (live->engines[i]->ops->ended && live->engines[i]->ops->ended(live->engines[i]))
			goes_on = false;
	if (live->phase == PHASE_RUNNING && goes_on)
		return;
	live->phase = PHASE_SETTLING;
	for (size_t i = 0; i < live->engine_count; i++)
		if (live->engines[i]->ops->settle)
			settled &= live->engines[i]->ops->settle(live->engines[i]);
	if (!settled)
		return;
	for (size_t i = live->engine_count; i--;)
		live->engines[i]->ops->stop(live->engines[i]);
	live->stopped_at = monotonic_ns();
	live->phase = PHASE_DRAINING;
}

static int read_engines(struct live *live, struct batch *batch, struct error *err)
{
	int64_t wanted =
		live->phase == PHASE_DRAINING ? TIME_MAX : monotonic_ns() - COMMIT_MARGIN_NS;
	int64_t limit = wanted;

	for (size_t i = 0; i < live->engine_count; i++)
		if (live->engines[i]->ops->read(live->engines[i], batch, &limit, err) < 0)
			return -1;
	if (live->engine_count > 1)
		batch_sort(batch, 0);
	live->behind = limit < wanted;
	if (limit == TIME_MAX)
		live->phase = PHASE_DONE;
	batch->watermark = limit == TIME_MAX ? live->stopped_at : limit;
	tasks_forget_before(live->tasks, saturating_add(batch->watermark, -HISTORY_NS));
	return 1;
}

/* The command goes only now, so that the consumer can still fail between start and here. */
static int live_next(struct source *source, struct batch *batch, struct error *err)
{
	struct live *live = live_of(source);

	if (live->launch.gate >= 0 && launch_release(&live->launch, err) < 0)
		return -1;
	if (live->phase < PHASE_DRAINING)
		advance_phase(live);
	if (live->phase != PHASE_DONE)
		return read_engines(live, batch, err);
	live->command_outlived = live->request->command && !launch_ended(&live->launch);
	launch_end(&live->launch);
	return 0;
}

static void live_keep(struct source *source)
{
	struct live *live = live_of(source);

	tasks_keep(live->tasks);
	for (size_t i = 0; i < live->engine_count; i++)
		live->engines[i]->ops->keep(live->engines[i]);
}

static void live_close(struct source *source)
{
	struct live *live = live_of(source);

	for (size_t i = live->engine_count; i--;)
		live->engines[i]->ops->close(live->engines[i]);
	launch_end(&live->launch);
	for (size_t i = 0; i < live->process_count; i++)
		if (live->watched.items[i].fd >= 0)
			close(live->watched.items[i].fd);
	VECTOR_FREE(live->watched);
	tasks_destroy(live->tasks);
	free(live);
}

static const struct source_ops live_ops = {
	.declare = live_declare,
	.start = live_start,
	.next = live_next,
	.keep = live_keep,
	.close = live_close,
};

static void describe_machine(struct trace *trace, char *const *command)
{
	AUTO_VALUE(buffer_free) struct buffer line = { 0 };
	struct trace_info *info = &trace->info;
	struct utsname machine;

	info->format = "live";
	info->clock = "monotonic";
	info->live = true;
	info->cpus = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
	if (uname(&machine) == 0) {
		info->host = trace_copy_text(trace, machine.nodename, strlen(machine.nodename));
		info->kernel = trace_copy_text(trace, machine.release, strlen(machine.release));
		info->machine = trace_copy_text(trace, machine.machine, strlen(machine.machine));
	}
	for (; command && *command; command++) {
		const char *quote = **command && !strpbrk(*command, " \t\n;|&$<>*") ? ""
				    : strchr(*command, '\'')                        ? "\""
										    : "'";

		buffer_printf(&line, "%s%s%s%s", line.size ? " " : "", quote, *command, quote);
	}
	if (line.size)
		info->command = trace_copy_text(trace, line.data, line.size);
}

static int check_request(const struct capture_request *request, struct error *err)
{
	if (request->pids.count && (request->command || request->all))
		return error_usage(
			err, "-p is a scope of its own, and does not go with -a or a command");
	if (request->user && !request->command)
		return error_usage(err, "--user needs -- COMMAND");
	if ((request->function_args || request->function_returns) && !request->functions.count)
		return error_usage(err, "--args and --returns need functions (-f)");
	return 0;
}

struct source *capture_open(struct trace *trace, const struct capture_request *request,
			    struct error *err)
{
	const struct engine_ops *chosen[ENGINES_MAX];
	int count = check_request(request, err) < 0
			    ? -1
			    : engines_choose(trace, request->engine, chosen, err);

	if (count < 0)
		return NULL;
	struct live *live = NEW(struct live);

	live->source = (struct source){ .ops = &live_ops, .trace = trace };
	live->request = request;
	live->launch = LAUNCH_NONE;
	describe_machine(trace, request->command);
	trace_set_fact(trace, "engine", chosen[0]->name);
	live->tasks = tasks_create(trace);
	for (int i = 0; i < count; i++) {
		live->contexts[i] =
			(struct engine_context){ trace, live->tasks, request, .first = !i };
		live->engines[live->engine_count++] = chosen[i]->open(&live->contexts[i]);
	}
	return &live->source;
}

int capture_command_status(const struct source *source)
{
	const struct live *live = live_of(source);
	bool interrupted = live->request->stop && *live->request->stop;

	/* Ending a command when its time is up is what was asked for, and no failure. */
	return live->command_outlived && !interrupted ? 0 : live->launch.status;
}
