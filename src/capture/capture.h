/* The running kernel as a source. What it records is the trace's subscription, within a scope. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "event/source.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

/* Which system calls are kept. The others are only counted. */
struct call_choice {
	struct words names; /* or none, for every call */
	int64_t slower_than_ns;
	bool failed;
	bool reader_filters; /* the consumer chooses so too, and this only saves work */
};

struct capture_request {
	/* The scope. With a command or pids, devices narrow the block events. */
	char *const *command; /* ends in NULL; or NULL */
	VECTOR(pid_t) pids;   /* as this process sees them */
	struct words cgroups; /* as the user wrote them; a command then only sets the duration */
	struct words devices; /* as the user wrote them */
	bool all;
	bool no_descendants; /* only the threads of the command or the pids */
	bool neighbours;     /* adds the scheduling and disk I/O of all other tasks */

	int64_t duration_ns;      /* or 0 */
	uint64_t buffer_bytes;    /* for all CPUs and engines together, or 0 for the default */
	const char *engine;       /* "bpf" or "ftrace"; NULL chooses */
	const char *user;         /* to run the command as, or NULL */
	bool decode;              /* read the paths, addresses and argv behind arguments */
	bool sync;                /* write back what the command dirtied before stopping */
	bool unattended;          /* nobody waits for the events, so an idle capture may doze */
	bool stdout_is_taken;     /* the command's standard output goes to standard error */
	struct words stacks;      /* patterns of the events that get a kernel backtrace */
	struct words user_stacks; /* and of those that get one of user code */

	struct call_choice calls;

	struct words functions; /* as the user wrote them */
	struct words stop_at;
	bool function_args, function_returns;

	/* Set by a signal handler to end the capture in good order. */
	const volatile sig_atomic_t *stop;
};

/* The request must outlive the source. Nothing is traced or run before the source starts. */
struct source *capture_open(struct trace *trace, const struct capture_request *request,
			    struct error *err);

/*
 * The command's status as a shell gives it, once the source has ended; 126 or 127 if starting it
 * failed because it could not be run; else -1.
 */
int capture_command_status(const struct source *source);

/* Whether an event is captured when the user names none. */
bool capture_takes_by_default(const struct capture_request *request, type_id type);

/*
 * Opens the ftrace buffers that are already in the kernel, without consuming them. `instance` may
 * be NULL, and `raw` keeps the kernel's names and fields.
 */
struct source *capture_open_buffers(struct trace *trace, const char *instance, bool raw,
				    struct error *err);

/* One finding of `ktrail doctor`. */
struct capture_check {
	const char *feature; /* one stable word, such as "bpf" or "functions" */
	bool works;
	const char *detail; /* what it gives, or why it is missing */
	const char *remedy; /* how to get it, or NULL */
};

typedef void capture_check_fn(void *context, const struct capture_check *check);

/* Tries what this kernel allows this user, and leaves it as it was. */
void capture_examine(capture_check_fn *report, void *context);
/* Defines the running kernel's tracepoints that match a `system:name` glob. */
int capture_declare(struct trace *trace, const char *pattern, struct error *err);
