/* Applies a selection to batches, and says why where it can select nothing. */
#pragma once

#include "select/selection.h"

/* The selection must outlive the selector. */
struct selector *selector_create(struct source *source, const struct selection *selection,
				 struct error *err);
void selector_destroy(struct selector *selector);
DEFINE_AUTO(selector_destroy, struct selector)

/* Whether any event of this type could pass. A result passes -e along with its origin. */
bool selector_takes(struct selector *selector, const struct event_type *type);
/* The fields that it reads to decide. */
uint64_t selector_fields(struct selector *selector, const struct event_type *type);
/* Whether it selects by task, and so needs to know the owners of block events. */
bool selector_by_task(const struct selector *selector);
/* Whether it decides by type alone. */
bool selector_by_type_only(const struct selector *selector);
struct window selector_window(const struct selector *selector);

/* Gives the trace's subscription its window, and adds what the selector must see to decide. */
void selector_start(struct selector *selector);
/* In place of source_next, once nothing more of the window can come: its gaps that end later. */
int selector_read_gaps(struct selector *selector, struct source *source, struct batch *batch,
		       struct error *err);
/* Takes note of a batch as the source gave it: its types, and the gaps that touch the window. */
void selector_observe(struct selector *selector, const struct batch *batch);
/* Clears `keep` for each event that fails. It must be given every batch whole. */
void selector_apply(struct selector *selector, const struct batch *batch, bool *keep);

/* Once the consumer has said what it wants: warns of a question that can have no answer. */
void selector_explain_start(struct selector *selector);
/* At the end: warns of each word that selected nothing, since an empty answer would mislead. */
void selector_explain_end(struct selector *selector);
