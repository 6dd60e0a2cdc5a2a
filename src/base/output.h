/*
 * Buffered output to standard output or to a file that is created safely. Append to `buffer`,
 * call output_step now and then, and end with output_finish.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum output_mode {
	/* Written in place as it comes; a file that was there is kept as NAME.old. */
	OUTPUT_RECORDING,
	/* Appears under its name only at output_finish, replacing what was there. */
	OUTPUT_WHOLE,
};

struct output {
	struct buffer buffer;
	int fd;
	uint64_t written;
	bool terminal;
	/* Written to while a capture ran, and so given up with it. An answer at the end waits. */
	bool streams;
	char *name;      /* for messages */
	char *temporary; /* where an OUTPUT_WHOLE file grows */
	struct output *next_unfinished;
};

/* NULL and "-" mean standard output. Files get mode 0600 and, under sudo, the calling user. */
struct output *output_open(const char *path, enum output_mode mode, struct error *err);
/* Renames the file at `path`, if there is one, to NAME.old. */
int output_set_aside(const char *path, struct error *err);
/* A reader that has gone away gives an error whose code is EPIPE. */
int output_flush(struct output *out, struct error *err);
/* Flushes, then writes `data` without copying it. */
int output_write(struct output *out, const void *data, size_t size, struct error *err);
int output_finish(struct output *out, struct error *err);
/* Removes an OUTPUT_WHOLE file that was not finished. */
void output_close(struct output *out);
DEFINE_AUTO(output_close, struct output)

/* Removes all files that are not finished, for a program that has to exit on the spot. */
void outputs_abandon(void);

#define OUTPUT_STEP_BYTES (128 << 10)

/* Flushes once enough has gathered. */
static inline int output_step(struct output *out, struct error *err)
{
	return out->buffer.size < OUTPUT_STEP_BYTES ? 0 : output_flush(out, err);
}
