/* Seeded random events of every kind of field, and a way to compare them after a round trip. */
#pragma once

#include "event/source.h"

uint64_t random_next(uint64_t *state);
/* Appends `count` events after `*time`, and defines a new type now and then. */
void random_events(struct batch *batch, uint64_t *state, int64_t *time, uint32_t count);
/* Appends one JSON line for each event but the losses that a damaged file causes. */
void describe_events(struct buffer *out, const struct batch *batch);
/* Reads a file in memory into such lines. Returns an exit status: 0, 1 or 3. */
int describe_file(struct buffer *out, const void *data, size_t size);
