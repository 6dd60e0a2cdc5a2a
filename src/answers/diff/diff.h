/*
 * What changed between the summaries of two traces.
 *
 * It works from the columns alone, so any section of a summary takes part. Rows are paired by name
 * (pairs.h), and each pair is judged: is the change more than two runs of the same work differ by,
 * and how much time does it account for?
 */
#pragma once

#include "answers/diff/pairs.h"
#include "answers/summary.h"

/* In the order of the choices of --per. */
enum diff_basis {
	DIFF_AUTO,
	DIFF_PER_RUN,    /* each trace holds one run of some work: totals compare */
	DIFF_PER_SECOND, /* each is a sample of steady work: rates compare */
};

struct diff_side {
	const char *name;
	struct trace *trace;
	struct summary summary;
	int64_t last_exit; /* of any task, or TIME_MIN */
	int64_t length_ns;
};

struct change {
	struct pair pair;
	int time_column;  /* the measure of time that changed most, or -1 */
	uint64_t differs; /* BIT(column) of each measure that is not as expected */
	uint64_t notable; /* those of them that are beyond noise */
	double effect_ns; /* what it is ranked by */
};

/* Fill the sides, with diff_side_open, and zero the rest. */
struct diff {
	struct diff_side before, after;
	enum diff_basis basis;
	double scale; /* turns a sum in `before` into what is expected of `after` */
	VECTOR(struct change) changes; /* the notable ones first, each kind by effect */
	size_t notable, compared;      /* how many changes are notable; how many pairs there were */
	bool length_changed;           /* notably, for one run of the same work */
	struct buffer notes;           /* for the user, a line each */
};

/* Opens the sections that are compared. */
void diff_side_open(struct diff_side *side, struct pipeline *pipeline,
		    const struct words *sections);
void diff_side_add(struct diff_side *side, const struct batch *batch);
void diff_side_finish(struct diff_side *side, const struct selection *selection);
/* After both sides are finished. */
void diff_compare(struct diff *diff, enum diff_basis basis);
void diff_free(struct diff *diff);

/* What a measure would be in `after`, had nothing changed. */
double diff_expected(const struct diff *diff, const struct pair *pair, unsigned column);
/* Whether a question is a section of a diff. */
bool diff_compares(const struct question *question);
