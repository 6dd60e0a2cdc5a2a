/*
 * An answer that the page can narrow to a stretch of time or to a process.
 *
 * While batches come in, its rows are kept apart by task and by step of the time axis. When they
 * grow too many, the smallest of each step are merged into rows without a step, and then without a
 * task. Nothing is dropped, so the totals stay exact, and the page is told which steps and which
 * processes are no longer whole.
 */
#pragma once

#include "export/html/rows.h"

/* The question must be `divisible`. States its subscription. */
struct breakdown *breakdown_create(const struct question *question,
				   const struct answer_options *options);
void breakdown_destroy(struct breakdown *breakdown);

void breakdown_add(struct breakdown *breakdown, const struct batch *batch,
		   const struct step_runs *runs);
/* The steps of the axis have doubled in length. */
void breakdown_fold(struct breakdown *breakdown);
/* Writes the largest parts in about `bytes`, and gives the finished answer for the whole trace. */
struct answer *breakdown_write(struct breakdown *breakdown, size_t bytes, struct page_rows *rows);
