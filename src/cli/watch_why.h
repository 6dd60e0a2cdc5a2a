/*
 * watch --why. A call that still hangs at its hit has no waker yet, so it is explained once more
 * when it returns, if the watch lasts that long.
 */
#pragma once

#include "answers/watch/trigger.h"
#include "cli/reading.h"

struct hit_explainer *hit_explainer_create(struct reading *reading);
void hit_explainer_destroy(struct hit_explainer *explainer);
DEFINE_AUTO(hit_explainer_destroy, struct hit_explainer)

/* Takes the pipeline's next batch, and prints what has become of earlier hits. */
void hit_explainer_feed(struct hit_explainer *explainer, const struct batch *batch);
/* Appends a paragraph of text, or the key `why` to the hit's JSON object. */
void hit_explain(struct hit_explainer *explainer, const struct hit *hit);
