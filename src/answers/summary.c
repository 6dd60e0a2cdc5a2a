/* Opens, feeds and finishes the sections of a summary together. */
#include "answers/summary.h"

REGISTRY(questions);

const struct question *summary_question_after(unsigned rank)
{
	const struct question *next = NULL;

	REGISTRY_EACH(struct question, question, questions)
		if (question->rank > rank && (!next || question->rank < next->rank))
			next = question;
	return next;
}

bool section_is_chosen(const struct question *question, const struct words *names)
{
	for (size_t i = 0; names && i < names->count; i++)
		if (!strcmp(names->items[i], question->layout.section))
			return true;
	return !names || !names->count;
}

void summary_open(struct summary *summary, const struct answer_options *options,
		  const struct words *names)
{
	for (const struct question *question = summary_question_after(0); question;
	     question = summary_question_after(question->rank))
		if (section_is_chosen(question, names))
			*VECTOR_ADD(summary->sections) = answer_create(question, options);
}

void summary_add(struct summary *summary, const struct batch *batch)
{
	for (size_t i = 0; i < summary->sections.count; i++)
		answer_add(summary->sections.items[i], batch);
}

void summary_finish(struct summary *summary)
{
	for (size_t i = 0; i < summary->sections.count; i++)
		answer_finish(summary->sections.items[i]);
}

void summary_free(struct summary *summary)
{
	for (size_t i = 0; i < summary->sections.count; i++)
		answer_destroy(summary->sections.items[i]);
	VECTOR_FREE(summary->sections);
}
