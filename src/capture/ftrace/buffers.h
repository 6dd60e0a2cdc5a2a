/* The buffers that are already in the kernel, as a source that does not consume them. */
#pragma once

#include "capture/ftrace/instance.h"
#include "event/source.h"

/* As capture_open_buffers. Without a name: ktracer's instance, or else the only one with records.
 */
struct source *buffers_open(struct trace *trace, const char *name, bool raw, struct error *err);
/* Tells the trace of the machine and the instance, if there is one, as a crash dump's would be. */
void buffers_describe(struct trace *trace, const struct instance *instance);
