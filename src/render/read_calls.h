/* Read calls with their block events: a paragraph each in text, a row each in JSON and CSV. */
#pragma once

#include "answers/io/reads.h"
#include "render/value.h"

/* Appends to `out`, which the caller flushes. The style must outlive it. */
struct read_calls *read_calls_create(struct buffer *out, const struct style *style);
void read_calls_destroy(struct read_calls *printer);
DEFINE_AUTO(read_calls_destroy, struct read_calls)

void read_calls_add(struct read_calls *printer, const struct read_call *call);
