/*
 * Where the wall time went, and because of whom: for the command, the page and the exports.
 *
 *	AUTO(why_destroy) struct why *why = why_create(pipeline, trace, rule);
 *	... why_add(why, batch) for each batch ...
 *	why_finish(why);
 *	... why_explain(why, &why->subjects.all.items[i], by) ...
 *
 * Batches stay whole: see pipeline_keep_all. It is no holder, so the pipeline must not sweep.
 */
#pragma once

#include "answers/why/subjects.h"
#include "answers/why/walk.h"

struct why {
	/* From why_finish on, with the most telling first. */
	struct subjects subjects;
	struct subjects
		busy_calls; /* the slowest that were not idle, where idle ones took their place */

	struct pipeline *pipeline;
	struct span_reader spans;
	struct evidence evidence;
	struct subject_chooser *chooser;
	struct explanation explanation;
	int64_t explained_ns, dead_end_ns[DEAD_ENDS];
};

struct why *why_create(struct pipeline *pipeline, struct trace *trace, struct subject_rule rule);
void why_destroy(struct why *why);
DEFINE_AUTO(why_destroy, struct why)

void why_add(struct why *why, const struct batch *batch);
void why_finish(struct why *why);

/* Its shares are merged, with the largest first. Good until the next call. */
struct explanation *why_explain(struct why *why, const struct subject *subject,
				enum grouping_key by);
/* What to record for more, given the subjects that were explained. A line each. */
void why_advise(const struct why *why, struct buffer *notes);
