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

/*
 * The same in three steps. The second is nearly all of the work, and touches nothing but the
 * decoder and the batch, so another thread may take it. The third gives the verdict of all.
 */
void decoder_prepare(struct decoder *decoder, const struct span *span, struct cursor in,
		     struct batch *batch);
void decoder_unpack(struct decoder *decoder);
bool decoder_finish(struct decoder *decoder);
/* Whether what was wanted at decoder_prepare is still just what is wanted. */
bool decoder_is_current(const struct decoder *decoder);
