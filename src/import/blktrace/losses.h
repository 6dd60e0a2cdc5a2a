/*
 * Turns the signs of missing blktrace records into trace.lost events.
 *
 * Before version 2, a record that the kernel drops takes no sequence number, so all that it leaves
 * is completions of requests that were never issued. The requests that were in flight when the
 * trace began look the same. But those are among the first to complete, and there are no more of
 * them than the device has in flight at other times.
 */
#pragma once

#include "event/batch.h"
#include "import/blktrace/numbering.h"

struct blk_losses *blk_losses_create(struct trace *trace);
void blk_losses_destroy(struct blk_losses *losses);

/* Reports the jump in the numbers before a record, as a loss or as a filter's work. */
void blk_losses_add_jump(struct blk_losses *losses, struct batch *batch,
			 const struct blk_numbering *numbering, const struct blk_record *record,
			 struct blk_jump jump);
void blk_losses_follow_request(struct blk_losses *losses, struct batch *batch,
			       const struct blk_record *record);

/* For every record but notes, in time order, before its event is added. */
static inline void blk_losses_follow(struct blk_losses *losses, struct batch *batch,
				     const struct blk_record *record)
{
	if (blk_code(record) == BLK_ISSUE || blk_code(record) == BLK_COMPLETE)
		blk_losses_follow_request(losses, batch, record);
}
