/* Events and results one a line, as text, JSON or CSV. */
#pragma once

#include "render/value.h"

struct event_lines *event_lines_create(const struct style *style);
void event_lines_destroy(struct event_lines *lines);
DEFINE_AUTO(event_lines_destroy, struct event_lines)

/*
 * CSV has a column for each field of the types that are announced before the heading. Fields of
 * other types go in the last column, `other`, as JSON.
 */
void event_lines_announce(struct event_lines *lines, const struct event_type *type);
/* CSV's heading; nothing in the other formats. */
void event_lines_heading(struct event_lines *lines, struct buffer *out);
/* Appends one line for each event from `first` up to `end`. */
void event_lines_add(struct event_lines *lines, struct buffer *out, const struct batch *batch,
		     uint32_t first, uint32_t end);

/* The parts of a text line, for other layouts: time, CPU and task; then the fields in a mask. */
void event_lines_add_start(struct event_lines *lines, struct buffer *out, const struct batch *batch,
			   uint32_t event);
void event_lines_add_fields(struct event_lines *lines, struct buffer *out,
			    const struct batch *batch, uint32_t event, uint64_t fields);
