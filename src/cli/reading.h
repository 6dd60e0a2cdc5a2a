/*
 * What every reading command shares: the options for input, selection and output, and the way
 * from them to a running pipeline and, at the end, to an exit status.
 *
 *	AUTO(reading_close) struct reading *reading = reading_open(&args->read, err);
 *	pipeline_want(reading->pipeline, ...);
 *	if (reading_open_output(reading, NULL, err) < 0) ...
 *	while ((more = reading_next(reading, &batch, err)) > 0) ...
 *	return more < 0 ? -1 : reading_finish(reading, err);
 */
#pragma once

#include "base/output.h"
#include "cli/command.h"
#include "cli/live_options.h"
#include "import/importer.h"
#include "render/value.h"
#include "stages/pipeline.h"

/* The first member of a reading command's struct. */
struct read_options {
	struct operands operands;
	size_t own_operands; /* how many of them are the command's own, such as a query */
	struct words inputs;
	struct import_options import;
	bool kernel, go_live;
	bool input_chosen; /* by reading_is_live */
	struct live_options live;
	struct selection selection;
	const char *since, *until;
	bool no_descendants;

	const char *output;
	enum format format;
	enum time_style clock;
	bool binary_output; /* the command sets it if its output is not text for people */
};

extern const struct option_row input_option_rows[], selection_option_rows[], output_option_rows[];

/* For a command's list of groups. */
/* clang-format off */
#define OUTPUT_OPTIONS { "Output", output_option_rows }
#define READ_OPTIONS \
	{ "Input", input_option_rows }, \
	{ "Selection", selection_option_rows }, \
	{ "Live input (with -- COMMAND, -a or --live)", live_option_rows, \
	  offsetof(struct read_options, live) }
/* clang-format on */

struct reading {
	struct read_options *options;
	struct trace *trace;
	struct words paths; /* if the input is files */
	struct source *source;
	struct selection selection; /* without what a live scope has taken over */
	struct pipeline *pipeline;
	struct output *out;
	struct style style;
	const volatile sig_atomic_t *stop;
	const char *filtered_input; /* the filters that made the input, or NULL */
	bool describes_trace;       /* so every doubt about it is told */
	bool begun;                 /* reading_next has been called */
};

/*
 * Whether the input is the running kernel. Given -p, -d or --cgroup and no input, that is so unless
 * there is a trace.ktr, and the first call tells the user which it is.
 */
bool reading_is_live(struct read_options *options);
struct reading *reading_open(struct read_options *options, struct error *err);
void reading_close(struct reading *reading);
DEFINE_AUTO(reading_close, struct reading)

/*
 * Asks for the events that -e names. Without -e that is all that a file has, and live what
 * `record` would take. Under --slower-than and --failed, whole calls stand in for their events.
 */
void reading_want_events(struct reading *reading);
/* Whether a live capture takes this event by default; always true for a file. */
bool reading_has_by_default(const struct reading *reading, type_id type);

/* Refuses a path to write to that is one of the inputs. */
int reading_check_output(const struct reading *reading, const char *path, struct error *err);
/* Opens -o, or else `fallback`, or else standard output. A file appears at reading_finish. */
int reading_open_output(struct reading *reading, const char *fallback, struct error *err);
/*
 * pipeline_next, which also moves the output along. With -o, Ctrl-C on a file is an error, so
 * that no part is taken for the whole.
 */
int reading_next(struct reading *reading, struct batch **batch, struct error *err);
/* Finishes the output and warns of loss. Returns the exit status, or -1. */
int reading_finish(struct reading *reading, struct error *err);
