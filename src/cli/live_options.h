/* The options that shape a live capture, shared by `record` and the readers. */
#pragma once

#include "capture/capture.h"
#include "cli/options.h"

struct live_options {
	struct capture_request request;
	bool decode_by_default; /* a command sets it if it implies --decode */
	int engine;
	bool no_neighbours;
};

extern const struct option_row live_option_rows[];

/*
 * Completes the request with its scope, and opens the kernel. From then on Ctrl-C ends the
 * capture in good order. The options and the words must outlive the source.
 */
struct source *live_open(struct trace *trace, struct live_options *options, char **command,
			 const struct words *pids, const struct words *devices, struct error *err);
/* Turns on what an explanation needs, unless the user has said no. */
void live_options_for_why(struct live_options *options);
/* Whether any of these options was given. */
bool live_options_given(const struct live_options *options);
void live_options_free(struct live_options *options);
