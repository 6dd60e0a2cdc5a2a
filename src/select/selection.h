/* The filters that all readers share. */
#pragma once

#include "event/source.h"
#include "select/window.h"

/* As the user wrote them. An empty list lets everything through. */
struct selection {
	struct words events, pids, tids, comms, devices, cpus;
	int64_t since_ns, until_ns; /* from the trace's start; an `until_ns` of 0 is no limit */
	const char *where;
};

bool selection_is_empty(const struct selection *selection);
/* The window on the trace's clock, which is everything while the trace's start is unknown. */
struct window selection_window(const struct selection *selection, const struct trace *trace);
/* As options, so that nobody takes a part for the whole. Returns the text, or NULL if empty. */
const char *selection_describe(const struct selection *selection, struct buffer *out);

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
/* The window on the trace's clock, which is everything while the start is unknown. */
void selector_window(const struct selector *selector, int64_t *since, int64_t *until);
/* Whether it decides by type alone. */
bool selector_by_type_only(const struct selector *selector);
/* Clears `keep` for each event that fails. Those that are already clear are not looked at. */
void selector_apply(struct selector *selector, const struct batch *batch, bool *keep);
