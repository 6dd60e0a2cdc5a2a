/* ktrail now: what each thread is in at this moment. */
#include <unistd.h>

#include "base/units.h"
#include "capture/cgroups/chosen.h"
#include "cli/listing.h"
#include "cli/messages.h"
#include "render/now_lines.h"

struct now_args {
	struct listing_options listing;
	struct words pids, cgroups;
	bool descendants, no_stacks;
};

#define AT(member) offsetof(struct now_args, member)

static const struct option_row rows[] = {
	{ "pid", 'p', OPTION_LIST, AT(pids), "PID", "the threads of these processes" },
	{ "cgroup", 0, OPTION_WORDS, AT(cgroups), "GROUP",
	  "those of a cgroup and all below it: a path, unit, container or pod" },
	{ "descendants", 0, OPTION_FLAG, AT(descendants), NULL,
	  "and of all the processes that they have started" },
	{ "no-stacks", 0, OPTION_FLAG, AT(no_stacks), NULL, "leave the stacks out of the text" },
	{ 0 },
};

static int choose_processes(const struct now_args *args, struct inspector *inspector,
			    struct pids *pids, struct error *err)
{
	for (size_t i = 0; i < args->pids.count; i++) {
		struct thread_status status;
		uint64_t pid;

		if (!parse_uint(args->pids.items[i], &pid) || !pid || pid > INT32_MAX)
			return error_usage(err, "--pid: '%s' is not a process id",
					   args->pids.items[i]);
		if (!inspect_status(inspector, (pid_t)pid, &status))
			return error_set(err, "there is no process %d", (pid_t)pid);
		if (status.pid != status.tid)
			message("%d is a thread; this is its process, %d", status.tid, status.pid);
		*VECTOR_ADD(pids->all) = status.pid;
	}
	for (size_t i = 0; args->descendants && i < pids->all.count; i++)
		inspect_children(inspector, pids->all.items[i], pids);
	return 0;
}

static void add_process(void *context, int pid)
{
	struct pids *pids = context;

	if (pid > 0 && pid != getpid())
		*VECTOR_ADD(pids->all) = pid;
}

static int choose_cgroups(const struct now_args *args, struct containers *containers,
			  struct pids *pids, struct error *err)
{
	AUTO_VALUE(chosen_cgroups_free) struct chosen_cgroups chosen = { 0 };

	if (!args->cgroups.count)
		return 0;
	if (cgroups_choose(&chosen, &args->cgroups, containers, err) < 0)
		return -1;
	for (size_t i = 0; i < chosen.count; i++)
		cgroup_each_process(&chosen.items[i], add_process, pids);
	return pids->all.count ? 0 : error_set(err, "--cgroup: there is no process in it");
}

/* The answer is still of use without them. */
static void open_user_stacks(const struct now_args *args, struct moment *moment)
{
	struct error lack = { 0 };

	if (args->no_stacks && args->listing.format == FORMAT_TEXT)
		return;
	moment->user_stacks = blocked_stacks_open(moment->inspector.trace, &lack);
	if (!moment->user_stacks)
		message("warning: no user stacks: %s", lack.text);
}

static void warn_of_secrets(const struct moment *moment)
{
	size_t secret = 0;

	for (size_t i = 0; i < moment->threads.count; i++)
		secret += moment->threads.items[i]->secret;
	if (secret)
		message("warning: this user may not see the calls of %s threads, so locks and "
			"deadlocks may be missing (run it as root)",
			count_text(secret).text);
	else if (moment->stacks_refused)
		message("warning: only root may see kernel stacks");
}

static int run(void *data, struct error *err)
{
	struct now_args *args = data;

	if (args->listing.operands.words.count || args->listing.operands.command ||
	    (!args->pids.count && !args->cgroups.count))
		return error_usage(
			err,
			"now looks at processes that are running: give -p PID or --cgroup GROUP");
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO_VALUE(moment_free)
	struct moment moment = { .inspector.trace = trace, .containers.trace = trace };
	AUTO_VALUE(pids_free) struct pids pids = { 0 };

	trace->on_warning = message_warning;
	if (choose_cgroups(args, &moment.containers, &pids, err) < 0 ||
	    choose_processes(args, &moment.inspector, &pids, err) < 0)
		return -1;
	AUTO(output_close)
	struct output *out = output_open(args->listing.output, OUTPUT_WHOLE, err);

	if (!out)
		return -1;
	const struct style style = { trace, args->listing.format,
				     .colour = colour_wanted(out, args->listing.format) };

	open_user_stacks(args, &moment);
	moment_take(&moment, &pids);
	now_lines_add(&out->buffer, &style, &moment, !args->no_stacks);
	if (output_finish(out, err) < 0)
		return -1;
	warn_of_secrets(&moment);
	return STATUS_DONE;
}

static const struct command now_command = {
	.name = "now",
	.operands = "(-p PID | --cgroup GROUP)",
	.about = "what each thread is in at this moment, who holds its lock, and deadlocks",
	.examples = "  ktrail now -p 1234\n"
		    "  ktrail now -p 1234 --descendants --no-stacks\n"
		    "  ktrail now --cgroup postgresql\n",
	.order = 22,
	.groups = (const struct option_group[]){ { "Options", rows },
						 { "Output", listing_option_rows },
						 { 0 } },
	.args_size = sizeof(struct now_args),
	.run = run,
};
REGISTER(commands, now_command);
