/* The fields of `ios` and `requests`, the results of following block I/O. */
#pragma once

#include "event/type.h"

/*
 * An I/O on one layer, stamped with the time it was queued and with its owner. Every queued I/O
 * gives one row; one that never completed, or was open at a loss, has no q2c.
 */
enum {
	IOS_ID,
	IOS_PARENT,
	IOS_DEVICE,
	IOS_OP,
	IOS_SECTOR,
	IOS_BYTES,
	IOS_PATH, /* like the owner, the kind, the inode and the offset: of its largest extent */
	IOS_Q2D,
	IOS_D2C,
	IOS_Q2C,
	IOS_ERROR,
	IOS_KIND,
	IOS_INODE,
	IOS_OFFSET,
	IOS_SUBMITTER_TID,
	/* If it went down a stack: the layer that spent the most time itself, and that time. */
	IOS_SLOW_DEVICE,
	IOS_SLOW_TIME,
	/* btt's other phases. Of a split I/O they are those of the first piece. */
	IOS_Q2Q,
	IOS_Q2A,
	IOS_Q2G,
	IOS_G2I,
	IOS_Q2M,
	IOS_I2D,
	IOS_M2D,
};

#define IOS_BTT_PHASES (BIT(IOS_M2D + 1) - BIT(IOS_Q2Q))

/*
 * A request that went to a driver, stamped with its last issue and with the owner of its largest
 * I/O. One that never completed has no d2c.
 */
enum {
	REQUESTS_DEVICE,
	REQUESTS_OP,
	REQUESTS_SECTOR,
	REQUESTS_BYTES,
	REQUESTS_PATH,
	REQUESTS_Q2D, /* from the queueing of its first I/O */
	REQUESTS_D2C,
	REQUESTS_Q2C,
	REQUESTS_ERROR,
	REQUESTS_IO,  /* the id of its largest I/O; for a flush, of the first that waited for it */
	REQUESTS_IOS, /* how many I/Os it carried, whole or in part */
	REQUESTS_REQUEUES,
	REQUESTS_KIND,
};

extern const struct field ios_fields[], requests_fields[];
