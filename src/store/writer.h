/* Writes events as a recording: one .ktr file, a rotating set of them, or a ring in memory. */
#pragma once

#include "base/output.h"
#include "event/batch.h"

/* With all of these zero, there is one file. */
struct ktr_limits {
	uint64_t ring_bytes; /* keep this much in memory, and write it when asked and at the end */
	/* Begin a new file, NAME.000001 and so on, at this size or after this long. */
	uint64_t rotate_bytes;
	int64_t rotate_ns;
	/* When rotating, remove the oldest beyond this many, or this size in all. */
	uint64_t keep_files, keep_bytes;
};

static inline bool ktr_limits_rotate(const struct ktr_limits *limits)
{
	return limits->rotate_bytes || limits->rotate_ns;
}

/*
 * Writes to an output, which the caller finishes and closes afterwards. The header goes out with
 * the first batch, when the trace's start is known.
 */
struct ktr_writer *ktr_writer_create(struct trace *trace, struct output *out);
/*
 * The same for files of its own, at `path`. What was there is kept as NAME.old, but the numbers of
 * rotated parts go on. These also outlast a full disk: what does not fit becomes a trace.lost.
 */
struct ktr_writer *ktr_writer_open(struct trace *trace, const char *path,
				   const struct ktr_limits *limits, struct error *err);
void ktr_writer_destroy(struct ktr_writer *writer);
DEFINE_AUTO(ktr_writer_destroy, struct ktr_writer)

/* Says what the file will lack of the trace. It counts if it comes before the first batch. */
void ktr_writer_limit_copy(struct ktr_writer *writer, struct copy_limits copy);
/* Adds a batch's events, never its results. A live trace gets a chunk at least once a second. */
int ktr_writer_add(struct ktr_writer *writer, const struct batch *batch, struct error *err);
/* Ends the open chunk. The writer then holds no names or task_infos, which allows trace_sweep. */
int ktr_writer_flush(struct ktr_writer *writer, struct error *err);
/* Writes what a ring holds now to a file of its own, which the recording's name then leads to. */
int ktr_writer_snapshot(struct ktr_writer *writer, const char *path, struct error *err);
/* Writes the rest, and the index that makes the file whole. */
int ktr_writer_finish(struct ktr_writer *writer, struct error *err);

struct ktr_progress {
	uint64_t events;      /* added, not counting trace.lost */
	uint64_t unstored;    /* not among those: they met a full disk */
	uint64_t bytes;       /* written, or held by the ring */
	uint64_t held_events; /* of `events`, those that the ring or the kept files still hold */
};

struct ktr_progress ktr_writer_progress(const struct ktr_writer *writer);
