/*
 * A Lua script as a consumer of batches. Its life is script_create, script_load, pipeline_start,
 * script_begin, script_feed for each batch while script_goes_on, and script_end.
 */
#pragma once

#include <stdio.h>

#include "base/output.h"
#include "render/value.h"
#include "stages/pipeline.h"
#include "store/writer.h"

/* All of it is borrowed. */
struct script_setting {
	const char *path;
	struct words args;
	struct source *source;
	struct pipeline *pipeline;
	const struct selection *selection;
	struct output *out;
	FILE *errors; /* for io.stderr */
	const struct style *style;
	struct ktr_writer *writer; /* for --save, or NULL */
};

struct script *script_create(const struct script_setting *setting);
void script_destroy(struct script *script);
DEFINE_AUTO(script_destroy, struct script)

/* Runs the file, and asks the pipeline for what its handlers take. */
int script_load(struct script *script, struct error *err);
int script_begin(struct script *script, struct error *err);
int script_feed(struct script *script, const struct batch *batch, struct error *err);
/* Runs the handlers for "end", and closes the files that the script has open. */
int script_end(struct script *script, struct error *err);

/* False once it has called ktrail.exit(). */
bool script_goes_on(const struct script *script);
/* What it gave to ktrail.exit(), or 0. */
int script_status(const struct script *script);
/* After an error in Lua code, the calls that led there, one a line; else empty. */
const char *script_traceback(struct script *script);

/* These three are safe in a signal handler. */
bool script_is_running(const struct script *script);
/* Until script_end, events are counted instead of handled. */
void script_skip_events(struct script *script);
/* Ends the Lua code that is running with an error that it cannot catch. */
void script_interrupt(struct script *script);
uint64_t script_skipped(const struct script *script);
