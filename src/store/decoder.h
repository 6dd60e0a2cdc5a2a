/* Turns an event chunk into a batch, unpacking only the types and fields that are wanted. */
#pragma once

#include "event/batch.h"
#include "store/description.h"
#include "store/span.h"

struct decoder *decoder_create(struct trace *trace);
void decoder_destroy(struct decoder *decoder);

/*
 * `in` is what follows the span, and the batch is empty. Returns false, with the batch empty
 * again, if the chunk makes no sense.
 */
bool decoder_decode(struct decoder *decoder, const struct span *span, struct cursor in,
		    struct batch *batch);
