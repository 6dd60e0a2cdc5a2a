/*
 * The short cut for what a busy recorder sees most: one thread's calls, one after the other, that
 * bring no file, argument or stack. It gives what decode_call.c would, but keeps its state in
 * registers, where the general way goes through memory for each record.
 */
#pragma once

#include "capture/bpf/decoder.h"
#include "capture/bpf/rings.h"

/* Shorter runs do not pay for setting out. */
#define RUN_MIN_NS 4000

/*
 * Takes such records off the first ring, until the batch has `full` events or another ring's turn
 * comes. `offset` turns their times into the decoder's. Returns false if there was none.
 */
bool decode_call_run(struct decoder *decoder, struct rings *rings, int64_t offset, uint32_t full);

static inline bool may_begin_run(const struct rings *rings, const struct record *record)
{
	return record->label >> TID_BITS == RECORD_CALL_ENTRY &&
	       rings_turn_ends(rings) - (int64_t)record->time_ns > RUN_MIN_NS;
}
