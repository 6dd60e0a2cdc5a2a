/* Finds each kernel function's call its place in a flame graph, by following each task down it. */
#pragma once

#include "answers/flames/tree.h"
#include "stages/pipeline.h"

/* Borrows the trees. `calls` may be NULL. Adds to the subscription. */
struct function_flames *function_flames_create(struct pipeline *pipeline, struct flame_tree *time,
					       struct flame_tree *calls, bool by_task);
void function_flames_destroy(struct function_flames *flames);

void function_flames_add(struct function_flames *flames, const struct batch *batch);
