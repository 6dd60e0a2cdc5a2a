/*
 * The recent past of a trace that may go on for ever, to explain things as they happen. Nothing can
 * be taken out of a history, so there are two that begin at different times. When the younger is
 * full, the older goes and a new one begins.
 */
#pragma once

#include "answers/why/subjects.h"
#include "answers/why/walk.h"

/* States its subscription. It is a holder, so the pipeline may sweep. */
struct recent_past *recent_past_create(struct pipeline *pipeline, struct trace *trace);
void recent_past_destroy(struct recent_past *past);
DEFINE_AUTO(recent_past_destroy, struct recent_past)

void recent_past_add(struct recent_past *past, const struct batch *batch);
/* Its shares are merged, with the largest first. Good until the next call of either. */
struct explanation *recent_past_explain(struct recent_past *past, const struct subject *subject,
					enum grouping_key by);

/* What to explain of any event or result: its own time, or else the second before it. */
struct subject subject_of_event(const struct batch *batch, uint32_t event);
