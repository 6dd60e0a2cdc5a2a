/*
 * Events from the kernel's own text of a buffer, its `trace` file. Function records and ktrail's
 * probes become func.entry. Any other record keeps its name, and has its text as its one field.
 */
#pragma once

#include "capture/ftrace/instance.h"
#include "event/batch.h"
#include "event/tasks.h"

/* Reads all that the buffer holds now, and sets the trace's start. */
struct buffer_text *buffer_text_read(const struct instance *instance, struct trace *trace,
				     struct tasks *tasks, struct error *err);
/* The same for a text that is at hand. `events` lists the kernel's as "system:name", one a line. */
struct buffer_text *buffer_text_parse(struct cursor text, struct cursor events, struct trace *trace,
				      struct tasks *tasks);
/* As source_ops.next. */
int buffer_text_next(struct buffer_text *self, struct batch *batch, struct error *err);
void buffer_text_close(struct buffer_text *self);
