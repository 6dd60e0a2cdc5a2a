/* The words for a chain of waits and for its cause. Text from the trace is escaped for a terminal.
 */
#pragma once

#include "answers/why/explanation.h"

/* The chain of a share, a line for each thread. Each line but the first begins with `indent`. */
void why_add_sentence(struct buffer *out, const struct explanation *explanation,
		      const struct share *share, const char *indent);

/* "postgres (812, db.service)", with as much of that as is known. */
void phrase_task(struct buffer *out, const struct trace *trace, const struct task_info *task);
void phrase_name(struct buffer *out, const struct trace *trace, string_id name);
