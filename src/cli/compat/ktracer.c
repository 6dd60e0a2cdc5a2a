/* ktracer: HP-UX's kernel tracer. Its options are steps, which act from left to right. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "capture/ftrace/function_patterns.h"
#include "capture/ktracer/boot.h"
#include "capture/ktracer/session.h"
#include "cli/command.h"
#include "cli/compat/ktracedump.h"
#include "cli/compat/ktracer_libraries.h"
#include "cli/compat/letter_options.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "ftrace/probe_events.h"

/* Options that have no letter. */
enum {
	LINEAR = LETTER_NONE,
	CIRCULAR,
	GLOBAL,
	ARGS,
	NO_ARGS,
	BOOT,
	PERSISTENT,
};

static const struct letter_option options[] = {
	{ 'R', NULL, NULL, "trace every function, now", "Getting started" },
	{ 'L', NULL, NULL, "trace system calls, thread switches, interrupts and idling, now" },
	{ 'b', NULL, NULL, "begin tracing the functions in the list" },
	{ 'B', NULL, NULL, "the same as -b" },
	{ 'h', NULL, NULL, "halt: stop tracing and remove the trace points; the records stay" },
	{ 'w', NULL, "workload", "trace while a shell command runs, then report" },
	{ 'g', NULL, "numsec", "trace for this many seconds, then report" },
	{ 'a', NULL, "func", "add a function, by name or address", "Changing the function list" },
	{ 'e', NULL, "[mod:]pattern", "add the functions that match an egrep pattern" },
	{ 'l', NULL, "lib", "add a subsystem: vfs, block, net, sched, mm..." },
	{ 'm', NULL, "mod", "add a module's functions; takes wildcards" },
	{ 'r', NULL, "func", "remove a function" },
	{ 'S', NULL, "func", "add a function whose call stops the tracing" },
	{ 'z', NULL, NULL, "empty the list" },
	{ 'I', NULL, NULL, "insert the trace points, but collect nothing yet",
	  "Installing the function list" },
	{ 'U', NULL, NULL, "remove the trace points" },
	{ 'A', NULL, "numtraces", "allocate empty buffers, for this many records on each CPU",
	  "Managing memory for traces" },
	{ 'f', NULL, NULL, "free the buffers and the list, and forget all settings" },
	{ 'Z', NULL, NULL, "empty the buffers" },
	{ LINEAR, "linear", NULL, "a full buffer keeps its oldest records" },
	{ CIRCULAR, "circular", NULL, "a full buffer keeps its newest records (the default)" },
	{ '?', "help", NULL, "print this", "General interest" },
	{ 't', NULL, NULL, "print the status" },
	{ 'D', NULL, "options", "ktracedump's options for -w and -g; without those, report now" },
	{ 'p', NULL, "pid", "trace only this process; 0 traces all" },
	{ GLOBAL, "global", "variable[:bytes]",
	  "record a kernel variable, up to 4; none clears them" },
	{ NO_ARGS, "no-args", NULL, "record no arguments, which costs less" },
	{ ARGS, "args", NULL, "record them even for a list of over 10,000 functions" },
	{ BOOT, "boot", NULL, "print the kernel parameters that trace the list from boot" },
	{ PERSISTENT, "persistent", NULL, "with --boot: those for buffers that survive a reset" },
	{ 0 },
};

struct run {
	const struct given_options *steps;
	struct trace *trace;
	struct ktracer *session; /* NULL while another program may need the lock */
	int status;
};

static int parse_count(const struct given_option *step, uint64_t *count, struct error *err)
{
	if (step->key == 'p' && !strcmp(step->value, "-1"))
		*count = 0;
	else if (!parse_uint(step->value, count) ||
		 (step->key == 'p' ? *count > INT32_MAX : !*count))
		return error_usage(err, "-%c: '%s' is not a %s", step->key, step->value,
				   step->key == 'p' ? "process id" : "number of records");
	return 0;
}

/* Before the first step, so that a mistyped line changes nothing. */
static int check_steps(const struct given_options *steps, struct error *err)
{
	uint64_t count;
	int64_t ns;

	if (steps->operands.count)
		return error_usage(err, "'%s' is not an option (see ktracer -?)",
				   steps->operands.items[0]);
	if (given_last(steps, PERSISTENT) && !given_last(steps, BOOT))
		return error_usage(err, "--persistent needs --boot");
	for (size_t i = 0; i < steps->all.count; i++) {
		const struct given_option *step = &steps->all.items[i];

		if ((step->key == 'A' || step->key == 'p') && parse_count(step, &count, err) < 0)
			return -1;
		if (step->key == 'g' && parse_duration(step->value, &ns, err) < 0)
			return error_wrap(err, "-g");
	}
	return 0;
}

static int need_session(struct run *run, struct error *err)
{
	if (!run->session)
		run->session = ktracer_open(run->trace, err);
	return run->session ? 0 : -1;
}

static int release_session(struct run *run, struct error *err)
{
	AUTO(ktracer_close) struct ktracer *session = TAKE(run->session);

	return session ? ktracer_save(session, err) : 0;
}

static char *pattern_of(const struct given_option *step)
{
	/* A ':' after a '[' belongs to a class such as [[:digit:]]. */
	int module = (int)strcspn(step->value, ":[");

	if (step->key == 'm')
		return memory_format("%s:*", step->value);
	if (step->key != 'e')
		return memory_copy_string(step->value);
	module = step->value[module] == ':' ? module + 1 : 0;
	return memory_format("%.*s/%s/", module, step->value, step->value + module);
}

/* As on HP-UX, a function that cannot be traced is left out, and the other steps go on. */
static int change_list(struct run *run, const struct given_option *step, struct error *err)
{
	struct function_list *list = ktracer_edit(run->session, err);
	AUTO(free) char *pattern = pattern_of(step);
	enum choice choice = step->key == 'r'   ? CHOICE_REMOVE
			     : step->key == 'S' ? CHOICE_STOP
						: CHOICE_ADD;

	if (!list)
		return -1;
	if ((step->key == 'l' ? ktracer_add_library(list, step->value, err)
			      : functions_choose(list, pattern, choice, err)) < 0)
		run->status = message_error(err);
	return 0;
}

static int begin_afresh(struct ktracer *session, struct error *err)
{
	uint64_t records = session->settings.records;

	if (session->settings.pid && ktracer_set_pid(session, session->settings.pid, err) < 0) {
		message("warning: %s any more, so all are traced", err->text);
		ktracer_set_pid(session, 0, err);
	}
	if (ktracer_zero(session, err) < 0 ||
	    ktracer_allocate(session, records ? records : KTRACER_RECORDS_DEFAULT, err) < 0)
		return -1;
	return ktracer_begin(session, err);
}

static int start_preset(struct ktracer *session, bool everything, struct error *err)
{
	if (!ktracer_functions(session, err) || ktracer_empty_list(session, err) < 0 ||
	    !ktracer_edit(session, err) ||
	    (everything ? functions_choose(session->list, "*", CHOICE_ADD, err)
			: ktracer_add_key_functions(session->list, err)) < 0)
		return -1;
	return begin_afresh(session, err);
}

/* "NF" stands for "-NF", as the manual's `ktracer -R -DNF` has it. */
static int report(struct run *run, const char *dump_options, bool announce, struct error *err)
{
	AUTO(free)
	char *line = memory_format("%s%s", !*dump_options || *dump_options == '-' ? "" : "-",
				   dump_options);
	AUTO_VALUE(words_free) struct words words = { 0 };

	if (release_session(run, err) < 0)
		return -1;
	if (announce)
		printf("ktracedump -D%s%s\n", *line ? " " : "", line);
	fflush(stdout);
	*VECTOR_ADD(words) = "ktracedump";
	*VECTOR_ADD(words) = "-D";
	for (char *rest = line, *word; (word = strsep(&rest, " \t\n"));)
		if (*word)
			*VECTOR_ADD(words) = word;
	*VECTOR_ADD(words) = NULL;
	int status = ktracedump_main((int)words.count - 1, (char **)words.items);

	run->status = status ? status : run->status;
	return 0;
}

static void tell_time(const char *event, const char *detail)
{
	printf("ktracer: INFO: %s at %s%s\n", event, date_text(time(NULL)).text, detail);
	fflush(stdout);
}

static int run_workload(const char *workload, int *status, struct error *err)
{
	pid_t pid;

	errno = posix_spawn(&pid, "/bin/sh", NULL, NULL,
			    (char *[]){ "sh", "-c", (char *)workload, NULL }, environ);
	if (errno)
		return error_errno(err, "cannot run /bin/sh");
	while (waitpid(pid, status, 0) < 0 && errno == EINTR)
		continue;
	return 0;
}

static void wait_for(const char *seconds, const volatile sig_atomic_t *stop)
{
	struct error checked;
	int64_t ns = 0;

	parse_duration(seconds, &ns, &checked);
	struct timespec left = { ns / NS_PER_S, ns % NS_PER_S };

	while (!*stop && nanosleep(&left, &left) < 0)
		continue;
}

/* -w and -g. Ctrl-C ends the gathering early, and the report still comes. */
static int gather(struct run *run, const struct given_option *step, struct error *err)
{
	const struct given_option *dump = given_last(run->steps, 'D');
	const struct function_list *list = ktracer_functions(run->session, err);
	const volatile sig_atomic_t *stop = signals_catch_stop();
	bool workload = step->key == 'w';
	int status = 0, result = 0;

	if (!list)
		return -1;
	tell_time(workload ? "workload started" : "gathering started", "");
	if ((functions_chosen(list) || list->awaited.count
		     ? begin_afresh(run->session, err)
		     : start_preset(run->session, true, err)) < 0)
		return -1;
	/* Through this, the tracing stops before ktracer's own steps can overwrite the records. */
	AUTO(instance_close) struct instance *instance = ktracer_instance(err);

	if (!instance || release_session(run, err) < 0)
		return -1;
	if (workload)
		result = run_workload(step->value, &status, err);
	else
		wait_for(step->value, stop);
	tracefs_try(instance->folder, "tracing_on", "0");
	if (need_session(run, err) < 0 || ktracer_halt(run->session, err) < 0 || result < 0)
		return -1;
	tell_time(workload ? "workload finished" : "gathering finished",
		  status ? ", and failed" : "");
	return report(run, dump ? dump->value : "", true, err);
}

static void print_status(const struct ktracer *session)
{
	printf("%s; Funcs %s; %s;\n",
	       ktracer_is_on(session) ? "ON; Trace ACTIVE" : "OFF; Trace NOT active",
	       session->settings.installed ? "INSTALLED" : "NOT installed",
	       session->settings.records ? "ALLOCATED" : "NOT allocated");
}

static int add_globals(struct ktracer *session, const char *variables, struct error *err)
{
	AUTO(free) char *copy = memory_copy_string(variables);

	for (char *rest = copy, *variable; (variable = strsep(&rest, ","));)
		if (ktracer_add_global(session, strcmp(variable, "none") ? variable : NULL, err) <
		    0)
			return -1;
	return 0;
}

static int take_step(struct run *run, const struct given_option *step, struct error *err)
{
	struct ktracer *session = run->session;
	uint64_t count = 0;

	switch (step->key) {
	case 'R':
	case 'L':
		return start_preset(session, step->key == 'R', err);
	case 'b':
	case 'B':
		return ktracer_begin(session, err);
	case 'h':
	case 'U':
		return ktracer_halt(session, err);
	case 'w':
	case 'g':
		return gather(run, step, err);
	case 'a':
	case 'e':
	case 'l':
	case 'm':
	case 'r':
	case 'S':
		return change_list(run, step, err);
	case 'z':
		return ktracer_empty_list(session, err);
	case 'I':
		return ktracer_install(session, err);
	case 'A':
		parse_count(step, &count, err);
		return ktracer_allocate(session, count, err);
	case 'f':
		return ktracer_free(session, err);
	case 'Z':
		return ktracer_zero(session, err);
	case 't':
		print_status(session);
		return 0;
	case 'D':
		if (given_last(run->steps, 'w') || given_last(run->steps, 'g'))
			return 0;
		return report(run, step->value, false, err);
	case 'p':
		parse_count(step, &count, err);
		return ktracer_set_pid(session, count, err);
	case LINEAR:
	case CIRCULAR:
		return ktracer_set_linear(session, step->key == LINEAR, err);
	case GLOBAL:
		return add_globals(session, step->value, err);
	case ARGS:
	case NO_ARGS:
		return ktracer_set_args(session, step->key == ARGS, err);
	default:
		return 0;
	}
}

/* After all other steps, wherever it stands, so that it sees the list that they made. */
static int print_boot_parameters(struct ktracer *session, bool persistent, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer line = { 0 };
	uint64_t records =
		session->settings.records ? session->settings.records : KTRACER_RECORDS_DEFAULT;
	uint64_t bytes = records * KTRACER_RECORD_BYTES;

	if (persistent) {
		if (boot_add_memory_parameters(&line, PROBE_SYSTEM_KTRACER, bytes, err) < 0)
			return -1;
		message("boot with these, then start ktracer as usual; in GRUB, the $ needs a \\ "
			"before it");
	} else if (!ktracer_functions(session, err) ||
		   boot_add_trace_parameters(&line, session->list, bytes, session->settings.linear,
					     err) < 0) {
		return -1;
	}
	puts(buffer_string(&line));
	return 0;
}

static int take_steps(struct run *run, struct error *err)
{
	const struct given_options *steps = run->steps;

	for (size_t i = 0; i < steps->all.count; i++)
		if (need_session(run, err) < 0 || take_step(run, &steps->all.items[i], err) < 0)
			return -1;
	if (!given_last(steps, BOOT))
		return 0;
	if (need_session(run, err) < 0)
		return -1;
	return print_boot_parameters(run->session, given_last(steps, PERSISTENT), err);
}

static int ktracer_main(int argc, char **argv)
{
	AUTO_VALUE(given_options_free) struct given_options steps = { 0 };
	struct error err;

	if (letter_options_parse(options, argc, argv, &steps, &err) < 0 ||
	    check_steps(&steps, &err) < 0)
		return message_error(&err);
	if (!steps.all.count || given_last(&steps, '?')) {
		letter_options_help(options, "ktracer OPTION...   (they act from left to right)",
				    steps.all.count ? stdout : stderr);
		return steps.all.count ? STATUS_DONE : STATUS_USAGE;
	}
	AUTO(trace_destroy) struct trace *trace = trace_create();
	struct run run = { &steps, trace };

	trace->on_warning = message_warning;
	if (take_steps(&run, &err) < 0)
		run.status = message_error(&err);
	if (release_session(&run, &err) < 0)
		run.status = message_error(&err);
	return run.status;
}

static const struct personality ktracer_program = { "ktracer", ktracer_main };
REGISTER(personalities, ktracer_program);
