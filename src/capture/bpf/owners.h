/* Says which task and which file are behind the bytes of a bio. */
#pragma once

#include "base/buffer.h"
#include "capture/bpf/dirty.h"
#include "capture/bpf/known_files.h"
#include "capture/bpf/threads.h"

struct owners {
	struct trace *trace;
	bool for_processes; /* else every task counts as the scope's */
	bool sees_all;      /* the programs report every task that dirties a page */
	struct dirty_table dirty;
	struct known_files files;
	struct extents scratch;
	struct buffer text;
};

void owners_free(struct owners *owners);
void owners_keep(const struct owners *owners);

/* A thread has opened a file, or begins a call on it, by this path. */
void owners_note_file(struct owners *owners, const struct pending_call *call);

/* A write call of the thread has returned after `bytes`. */
void owners_note_write(struct owners *owners, const struct thread *thread, uint64_t bytes);
/* The thread, or the recorder if it is NULL, has turned a clean folio dirty. */
void owners_note_dirtier(struct owners *owners, const struct thread *thread,
			 struct page_range folio, bool of_device);

/* Who submits a bio, and what the record says about it. */
struct submission {
	const struct disk_record *record;
	/* Who asked for it, if that is known, or else who queued it. NULL for the recorder. */
	const struct thread *thread;
	bool of_scope; /* even if that thread is gone */
};

/* Adds the extents of one run. `name` is the inode's bare name, if there is one. */
void owners_add_extents(struct owners *owners, const struct submission *bio, const struct run *run,
			string_id name, struct extents *extents);
