/* A summary is the answers to all questions that have a rank, as its sections. */
#pragma once

#include "answers/answer.h"

/* A zeroed one is empty. */
struct summary {
	VECTOR(struct answer *) sections; /* by rank */
};

/* The question of the section after the one with this rank, or NULL. Begin with 0. */
const struct question *summary_question_after(unsigned rank);

/* `names` chooses sections; NULL or none means all. */
bool section_is_chosen(const struct question *question, const struct words *names);
void summary_open(struct summary *summary, const struct answer_options *options,
		  const struct words *names);
void summary_add(struct summary *summary, const struct batch *batch);
void summary_finish(struct summary *summary);
void summary_free(struct summary *summary);
