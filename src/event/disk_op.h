/*
 * A block operation: what it does, with its flags. Every source spells the fields `op` and `rw`
 * from this. The BPF programs share the two enums.
 */
#pragma once

enum disk_op {
	DISK_READ,
	DISK_WRITE,
	DISK_DISCARD,
	DISK_FLUSH,
	DISK_OTHER,
	DISK_OPS,
};

/* In the order of blkparse's letters. */
enum disk_letter_flag {
	DISK_PREFLUSH = 1 << 0,
	DISK_FUA = 1 << 1,
	DISK_READAHEAD = 1 << 2,
	DISK_SYNC = 1 << 3,
	DISK_META = 1 << 4,
	DISK_LETTER_FLAGS = (1 << 5) - 1,
};

#ifndef __bpf__
#include "event/trace.h"

struct disk_operation {
	enum disk_op op;
	unsigned flags;
	bool has_bytes;
};

struct disk_spelling {
	string_id op, rw;
};

/* A cache of names, to be zeroed at first and whenever names are swept. */
struct disk_spellings {
	struct disk_spelling all[DISK_OPS][DISK_LETTER_FLAGS + 1][2];
};

extern const char *const disk_op_names[DISK_OPS];

/* From blkparse's letters, or those of the kernel's tracepoints. */
struct disk_operation disk_operation_parse(const char *letters, bool has_bytes);
struct disk_spelling disk_operation_spell(struct trace *trace, struct disk_operation operation);

static inline struct disk_spelling disk_spelling(struct disk_spellings *cache, struct trace *trace,
						 struct disk_operation operation)
{
	struct disk_spelling *known =
		&cache->all[operation.op][operation.flags & DISK_LETTER_FLAGS][operation.has_bytes];

	if (UNLIKELY(!known->op))
		*known = disk_operation_spell(trace, operation);
	return *known;
}
#endif
