/* The answer of `why` as sentences that can be pasted into a ticket. All text is escaped. */
#pragma once

#include "answers/why/explanation.h"
#include "answers/why/subjects.h"
#include "render/value.h"

/* Merges the small shares by name, so that a thousand short processes add up to something. */
void why_condense(struct explanation *explanation, const struct subject *subject,
		  enum grouping_key by);

/* "postgres (812): fdatasync(/pg/wal) took 684ms, at 2.071s", without a line end. */
void why_add_heading(struct buffer *out, const struct style *style, const struct subject *subject);
/* The heading, the largest shares of a condensed explanation, and a line for the rest. */
void why_add_paragraph(struct buffer *out, const struct style *style, const struct subject *subject,
		       const struct explanation *explanation);
