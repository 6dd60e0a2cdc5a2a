/* Turns the options of a live capture into a request. */
#include "cli/live_options.h"

#include "base/units.h"
#include "cli/signals.h"

#define REQUEST(member) offsetof(struct live_options, request.member)

static const char *const engines[] = { "auto", "bpf", "ftrace", NULL };

const struct option_row live_option_rows[] = {
	{ "all", 'a', OPTION_FLAG, REQUEST(all), NULL, "trace the whole system" },
	{ "neighbours", 0, OPTION_FLAG, REQUEST(neighbours), NULL,
	  "add the scheduling and disk I/O of all other tasks (the default for why)" },
	{ "no-neighbours", 0, OPTION_FLAG, offsetof(struct live_options, no_neighbours), NULL,
	  "trace nothing outside the scope" },
	{ "duration", 0, OPTION_DURATION, REQUEST(duration_ns), "TIME", "stop after this long" },
	{ "function", 'f', OPTION_WORDS, REQUEST(functions), "FUNCTIONS",
	  "kernel functions: name, glob, /regex/, MODULE:pattern, address; ! excludes" },
	{ "args", 0, OPTION_FLAG, REQUEST(function_args), NULL, "record the functions' arguments" },
	{ "returns", 0, OPTION_FLAG, REQUEST(function_returns), NULL,
	  "record the functions' returns and durations" },
	{ "stop-at", 0, OPTION_LIST, REQUEST(stop_at), "FUNCTION",
	  "stop when this function is called" },
	{ "stack", 0, OPTION_LIST, REQUEST(stacks), "EVENTS",
	  "add kernel backtraces to these events" },
	{ "decode", 0, OPTION_FLAG, REQUEST(decode), NULL,
	  "record the paths, addresses and argv behind the arguments of calls" },
	{ "user-stack", 0, OPTION_LIST, REQUEST(user_stacks), "EVENTS",
	  "add the program's own stack to these events" },
	{ "sync", 0, OPTION_FLAG, REQUEST(sync), NULL,
	  "write back the files that the command dirtied before stopping" },
	{ "buffer", 0, OPTION_SIZE, REQUEST(buffer_bytes), "SIZE",
	  "kernel buffers for all CPUs together (default: 16M a CPU, up to 512M)" },
	{ "engine", 0, OPTION_CHOICE, offsetof(struct live_options, engine), NULL,
	  "what captures the built-in events", engines },
	{ "user", 0, OPTION_TEXT, REQUEST(user), "USER", "run the command as this user" },
	{ 0 },
};

struct source *live_open(struct trace *trace, struct live_options *options, char **command,
			 const struct words *pids, const struct words *devices, struct error *err)
{
	struct capture_request *request = &options->request;

	if (request->neighbours && options->no_neighbours) {
		error_usage(err, "--neighbours and --no-neighbours do not go together");
		return NULL;
	}
	request->command = command;
	request->decode |= options->decode_by_default;
	request->devices = *devices;
	request->engine = options->engine ? engines[options->engine] : NULL;
	for (size_t i = 0; i < pids->count; i++) {
		uint64_t pid;

		if (!parse_uint(pids->items[i], &pid) || !pid || pid > INT32_MAX) {
			error_usage(err, "--pid: '%s' is not a process id", pids->items[i]);
			return NULL;
		}
		*VECTOR_ADD(request->pids) = (pid_t)pid;
	}
	request->stop = signals_catch_stop();
	signals_survive_user_signals();
	return capture_open(trace, request, err);
}

void live_options_for_why(struct live_options *options)
{
	options->request.neighbours |= !options->no_neighbours;
	options->decode_by_default = true;
}

bool live_options_given(const struct live_options *options)
{
	const struct capture_request *request = &options->request;

	return request->duration_ns || request->functions.count || request->function_args ||
	       request->function_returns || request->stop_at.count || request->stacks.count ||
	       request->user_stacks.count || request->decode || request->sync ||
	       request->buffer_bytes || request->user || request->neighbours || options->engine;
}

void live_options_free(struct live_options *options)
{
	VECTOR_FREE(options->request.pids);
}
