/* Gathers events and turns them into event chunks, each of which stands alone. */
#pragma once

#include "event/batch.h"
#include "store/description.h"
#include "store/span.h"

#define CHUNK_EVENTS_USUAL 32768
#define CHUNK_EVENTS_MAX 65536

struct type_count {
	type_id type;
	uint32_t count;
};

/* A finished chunk, with what an index needs to know about it. */
struct encoded {
	struct span span;
	const struct type_count *counts;
	size_t count_count;
	const char *bytes;
	size_t size;
};

struct encoder *encoder_create(struct trace *trace);
void encoder_destroy(struct encoder *encoder);

/* Keeps chunks a small part of this many bytes. */
void encoder_fit(struct encoder *encoder, uint64_t room);
/* Takes events from `first` on until the chunk is full. Returns the first that it did not take. */
uint32_t encoder_add(struct encoder *encoder, const struct batch *batch, uint32_t first);
/* Ends the chunk, which may be empty. The result is good until the next call. */
struct encoded encoder_finish(struct encoder *encoder, int64_t watermark);
/* The last chunk could not be stored, so the next one takes its number. */
void encoder_retract(struct encoder *encoder);
size_t encoder_pending(const struct encoder *encoder);
