/* Which files the recorder has pages of in its table, and so must hear more about. */
#pragma once

#include "capture/bpf/programs/inode.h"

#define DIRTIED_SLOTS 65536

enum dirtied_mark {
	MARK_HAS_PAGES = 1, /* the recorder may know of dirty pages; never cleared */
	MARK_FRESH = 2,     /* written since a truncation was last sent */
};

/* Marks by the hash of a file_id. Files share them, which only costs records. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, DIRTIED_SLOTS);
	__uint(max_entries, 1);
} dirtied SEC(".maps");

static __always_inline __u8 *dirtied_mark(__u64 file_id)
{
	__u32 zero = 0;
	__u8 *marks = bpf_map_lookup_elem(&dirtied, &zero);

	return marks ? marks + (file_id >> 32) % DIRTIED_SLOTS : NULL;
}

/* The files that a scope of tasks has written lately; see scope_files.bpf.c. */
int scope_files_add(__u64 file_id);
int scope_files_have(__u64 file_id);
int scope_files_remove(__u64 file_id);

/* Notes a writer of a file, and says whether the recorder must hear of it. */
static __always_inline bool mark_writer(__u64 file_id, bool of_scope)
{
	const __u8 written = MARK_HAS_PAGES | MARK_FRESH;
	__u8 *mark = dirtied_mark(file_id);

	if (!mark)
		return false;
	if (settings.owners == OWNERS_OF_SCOPE) {
		if (of_scope)
			scope_files_add(file_id);
		else if (!(*mark & MARK_HAS_PAGES) || !scope_files_have(file_id))
			return false;
	}
	if (*mark != written) {
		*mark = written;
		if (!shared.scope_writes)
			shared.scope_writes = true;
	}
	return true;
}

static __always_inline bool may_have_pages(__u64 file_id)
{
	__u8 *mark = dirtied_mark(file_id);

	if (!mark || !(*mark & MARK_HAS_PAGES))
		return false;
	return settings.owners != OWNERS_OF_SCOPE || scope_files_have(file_id);
}
