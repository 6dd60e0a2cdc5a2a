/* The running kernel as a source: runs the engines in step until the scope ends. */
#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/bounded_write.h"
#include "base/units.h"
#include "capture/cgroups/host.h"
#include "capture/clocks.h"
#include "capture/engine.h"
#include "capture/kept_calls.h"
#include "capture/launch.h"

#define POLL_PERIOD_MS 10
#define IDLE_POLL_PERIOD_MS 100
#define UNATTENDED_POLL_PERIOD_MS 250
/* How often to look whether the descendants that outlive the targets have ended too. */
#define SCOPE_CHECK_NS (250 * NS_PER_MS)
/* How long a CPU may take between stamping an event and committing it. */
#define COMMIT_MARGIN_NS (5 * NS_PER_MS)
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
	struct capture_plan plan;
	struct words declared; /* the patterns of tracepoints so far */
	struct tasks *tasks;
	struct open_calls open_calls;
	struct engine_context contexts[ENGINES_MAX];
	struct engine *engines[ENGINES_MAX];
	size_t engine_count;
	struct kept_calls *kept; /* only if calls are filtered */
	struct launch launch;
	VECTOR(struct pollfd) watched; /* the processes of the scope, then the engines */
	size_t process_count;
	enum phase phase;
	bool behind, command_outlived;
	int period_ms, longest_period_ms;
	int64_t deadline, next_scope_check, stopped_at;
};

static struct live *live_of(const struct source *source)
{
	return CONTAINER_OF(source, struct live, source);
}

const struct capture_plan *capture_plan_of(const struct source *source)
{
	return &live_of(source)->plan;
}

static int declare_to_engines(struct live *live, const char *pattern, struct error *err)
{
	for (size_t i = 0; i < live->engine_count; i++) {
		struct engine *engine = live->engines[i];

		if (engine->ops->declare && engine->ops->declare(engine, pattern, err) < 0)
			return -1;
	}
	return 0;
}

static int live_declare(struct source *source, const char *pattern, struct error *err)
{
	struct live *live = live_of(source);

	*VECTOR_ADD(live->declared) = trace_copy_text(source->trace, pattern, strlen(pattern));
	return declare_to_engines(live, pattern, err);
}

static void close_engines(struct live *live)
{
	while (live->engine_count) {
		struct engine *engine = live->engines[--live->engine_count];

		engine->ops->close(engine);
	}
}

static int open_engines(struct live *live, struct error *err)
{
	struct capture_plan *plan = &live->plan;

	for (size_t i = 0; i < plan->engine_count; i++) {
		live->contexts[i] = (struct engine_context){ plan->trace, live->tasks, plan,
							     &live->open_calls, .first = !i };
		live->engines[live->engine_count++] = plan->engines[i]->open(&live->contexts[i]);
	}
	for (size_t i = 0; i < live->declared.count; i++)
		if (declare_to_engines(live, live->declared.items[i], err) < 0)
			return -1;
	return 0;
}

static int start_engines(struct live *live, struct error *err)
{
	size_t kept = 1;

	plan_choose_events(&live->plan);
	for (size_t i = 1; i < live->engine_count; i++) {
		struct engine *engine = live->engines[i];

		if (engine->ops->needed && engine->ops->needed(engine))
			live->engines[kept++] = engine;
		else
			engine->ops->close(engine);
	}
	live->engine_count = kept;
	for (size_t i = 0; i < ENGINES_MAX; i++)
		live->contexts[i].buffer_bytes = live->plan.buffer_bytes / kept;
	clocks_stamp_start(live->source.trace);
	if (live->engines[0]->ops->start(live->engines[0], err) < 0) {
		if (err->code != ENOTSUP || plan_next_engine(&live->plan, err) < 0)
			return -1;
		close_engines(live);
		return open_engines(live, err) < 0 ? -1 : start_engines(live, err);
	}
	for (size_t i = 1; i < kept; i++)
		if (live->engines[i]->ops->start(live->engines[i], err) < 0)
			return -1;
	return 0;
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
	if (poll(&live->watched.items[live->process_count++], 1, 0) > 0)
		return error_set(err, "process %d has already exited", pid);
	return 0;
}

static int live_start(struct source *source, struct error *err)
{
	struct live *live = live_of(source);
	const struct capture_request *request = live->request;
	struct capture_plan *plan = &live->plan;

	if (request->command) {
		if (launch_prepare(&live->launch, request, err) < 0)
			return -1;
		*VECTOR_ADD(plan->targets) = (struct plan_target){ live->launch.pid, true };
	}
	for (size_t i = 0; i < plan->targets.count; i++)
		if (watch_process(live, plan->targets.items[i].pid, err) < 0)
			return -1;
	if (start_engines(live, err) < 0)
		return -1;
	plan_announce(plan);
	open_calls_read(&live->open_calls, plan);
	live->period_ms = POLL_PERIOD_MS;
	/* A user stack needs the process's mappings, which go with it. */
	live->longest_period_ms = request->unattended && !request->user_stacks.count
					  ? UNATTENDED_POLL_PERIOD_MS
					  : IDLE_POLL_PERIOD_MS;
	for (size_t i = 0; i < live->engine_count; i++) {
		*VECTOR_ADD(live->watched) = (struct pollfd){ live->engines[i]->wake_fd, POLLIN };
		if (live->engines[i]->wake_fd < 0)
			live->longest_period_ms = POLL_PERIOD_MS;
	}
	/* A command has done nothing yet, whichever engines have been set up since. */
	if (request->command && plan->scope == SCOPE_TASKS && !plan->neighbours)
		clocks_stamp_start(source->trace);
	if (plan->filters_calls)
		live->kept = kept_calls_create(source->trace, &request->calls);
	live->deadline = request->duration_ns ? saturating_add(monotonic_ns(), request->duration_ns)
					      : TIME_MAX;
	bounded_writes_begin(request->stop, live->deadline);
	return 0;
}

static int poll_timeout_ms(const struct live *live)
{
	int64_t left_ms = (live->deadline - monotonic_ns()) / NS_PER_MS + 1;

	if (live->behind)
		return 0;
	if (live->phase != PHASE_RUNNING)
		return 1;
	return (int)MIN(live->period_ms, MAX(left_ms, 0));
}

/* Waits a moment, unless there is a backlog. Returns whether any target is left. */
static bool wait_and_watch(struct live *live)
{
	bool any = false;

	if (poll(live->watched.items, live->watched.count, poll_timeout_ms(live)) < 0)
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

/* A daemon's first process ends and leaves the work to its child. A command ends with itself. */
static bool descendants_live(struct live *live)
{
	if (live->phase != PHASE_RUNNING || live->request->command || !live->plan.descendants)
		return false;
	if (monotonic_ns() < live->next_scope_check)
		return true;
	live->next_scope_check = monotonic_ns() + SCOPE_CHECK_NS;
	return live->engines[0]->ops->scope_lives(live->engines[0]);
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
	bool goes_on =
		(wait_and_watch(live) || descendants_live(live)) && monotonic_ns() < live->deadline;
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
	live->stopped_at = live->engines[0]->cut_at ? live->engines[0]->cut_at : monotonic_ns();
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
	open_calls_deliver(&live->open_calls, live->tasks, batch, limit);
	live->behind = limit < wanted;
	live->period_ms =
		batch->count ? POLL_PERIOD_MS : MIN(2 * live->period_ms, live->longest_period_ms);
	clocks_follow_wall(live->source.trace);
	int64_t reached = limit == TIME_MAX ? live->stopped_at : limit;

	tasks_forget_before(live->tasks, saturating_add(reached, -HISTORY_NS));
	if (live->kept) {
		limit = kept_calls_run(live->kept, batch, reached, limit == TIME_MAX);
		live->behind = live->behind || kept_calls_behind(live->kept);
	}
	if (limit == TIME_MAX)
		live->phase = PHASE_DONE;
	batch->watermark = limit == TIME_MAX ? live->stopped_at : limit;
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
	open_calls_keep(&live->open_calls);
	if (live->kept)
		kept_calls_keep(live->kept);
	containers_forget(&live->plan.containers);
	for (size_t i = 0; i < live->engine_count; i++)
		live->engines[i]->ops->keep(live->engines[i]);
}

static void live_close(struct source *source)
{
	struct live *live = live_of(source);

	close_engines(live);
	launch_end(&live->launch);
	for (size_t i = 0; i < live->process_count; i++)
		if (live->watched.items[i].fd >= 0)
			close(live->watched.items[i].fd);
	if (live->kept)
		kept_calls_destroy(live->kept);
	VECTOR_FREE(live->watched);
	VECTOR_FREE(live->declared);
	plan_free(&live->plan);
	open_calls_free(&live->open_calls);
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

static string_id name_container(void *containers, string_id cgroup)
{
	return container_in(containers, cgroup);
}

struct source *capture_open(struct trace *trace, const struct capture_request *request,
			    struct error *err)
{
	struct live *live = NEW(struct live);

	live->source = (struct source){ .ops = &live_ops, .trace = trace };
	live->request = request;
	live->launch = LAUNCH_NONE;
	describe_machine(trace, request->command);
	live->tasks = tasks_create(trace);
	if (host_has_only_cgroup_v1())
		trace_set_fact(trace, "cgroups", "unknown, because the host has only cgroup v1");
	else
		tasks_know_cgroups(live->tasks, name_container, &live->plan.containers);
	if (plan_begin(&live->plan, trace, request, err) < 0 || open_engines(live, err) < 0) {
		live_close(&live->source);
		return NULL;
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
