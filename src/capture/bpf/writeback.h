/* The end of a recording: sees the scope's I/O through, and says what stays unwritten. */
#pragma once

#include "capture/bpf/disks.h"

struct writeback {
	enum {
		WRITEBACK_NOT_BEGUN,
		WRITEBACK_CATCHING_UP, /* with the scope's last writes */
		WRITEBACK_SYNCING,
		WRITEBACK_COMPLETING,
	} phase;
	int64_t since;    /* the phase began, or last made progress */
	uint64_t last_id; /* of the I/Os and requests, at that time */
	struct sync_job *job;
	int64_t sync_began;
	bool synced; /* all that was dirty when the sync began is on disk */
};

/*
 * Call between reads until it returns true. `decoded` is the time up to which records are read.
 * With `sync`, the files that the scope dirtied are flushed first.
 */
bool writeback_settle(struct writeback *writeback, const struct disks *disks, bool sync,
		      int64_t now, int64_t decoded);
void writeback_free(struct writeback *writeback);

/* Warns of, and stores as a fact, the bytes that the scope dirtied and no bio has taken. */
void writeback_report_unwritten(const struct writeback *writeback, const struct disks *disks);
