/* A record as a `system:name` event, with the kernel's own fields. */
#pragma once

#include "ftrace/saved.h"

/* Defines the type. It is released with kernel_event_destroy; the arguments outlive it. */
struct kernel_event *kernel_event_create(struct ftrace_saved *saved,
					 const struct ftrace_format *format, struct error *err);
void kernel_event_destroy(struct kernel_event *event);

bool kernel_event_has_symbols(const struct kernel_event *event);
/* Appends the event, if its type is wanted. */
void kernel_event_add(struct kernel_event *event, const struct ftrace_record *record,
		      struct batch *batch);
