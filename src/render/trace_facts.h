/* What is known about a trace as a whole, once its types have their totals. */
#pragma once

#include "render/value.h"

/* All but trace.lost. */
uint64_t trace_facts_events(const struct trace *trace);
/* `verified` says that every byte was read, and not only the index. */
void trace_facts_print(struct buffer *out, const struct style *style, bool verified);
