/*
 * The table of dirty pages: who last wrote each page of each file.
 *
 * A page keeps its owner after it is written, because a mirror or a journal may write it again.
 * Such pages make room when it is needed. When the table is full of dirty pages, new ones are left
 * out, and so have no owner.
 */
#pragma once

#include "capture/bpf/extents.h"

#define PAGE_REASON_SHIFT 25

/* A page's entry: its owner's task_info or else, perhaps, why it has none; and two flags. */
enum {
	PAGE_OWNER = (1U << PAGE_REASON_SHIFT) - 1,
	PAGE_REASON = 15U << PAGE_REASON_SHIFT, /* an unknown_reason plus one */
	PAGE_OF_SCOPE = 1U << 29,
	PAGE_DIRTY = 1U << 30,
};

static inline uint32_t page_without_owner(enum unknown_reason reason)
{
	return ((uint32_t)reason + 1) << PAGE_REASON_SHIFT;
}

struct page_range {
	uint64_t file_id;
	uint64_t first, end;
};

struct dirty_table {
	struct map chunks; /* by file and place */
	struct map files;  /* to the first of a file's chunks */
	struct dirty_chunk *recent;
	size_t chunk_limit, sweep_at;
	int64_t now, next_full_sweep;
	bool overflowed;
	bool doubted; /* records were lost, so a page that is missing may have been among them */
};

void dirty_init(struct dirty_table *table, size_t bytes);
void dirty_free(struct dirty_table *table);
void dirty_keep(const struct dirty_table *table, struct trace *trace);

/*
 * A clean folio turns dirty. `entry` is for all its pages; it lacks PAGE_DIRTY if the folio may be
 * written only in part.
 */
void dirty_set_folio(struct dirty_table *table, struct page_range range, uint32_t entry);
/* The same, but a page that is still waiting for the disk keeps its entry. */
void dirty_set_clean_pages(struct dirty_table *table, struct page_range range, uint32_t entry);
/* A write call has changed these pages. They are dirty, unless they went to disk during it. */
void dirty_set_written(struct dirty_table *table, struct page_range range, uint32_t owner);
/* A page goes to disk. Gives its entry from before. */
uint32_t dirty_take(struct dirty_table *table, uint64_t file_id, uint64_t page);

void dirty_truncate(struct dirty_table *table, uint64_t file_id, uint64_t first_page);
/* Records were lost, so any page may have been written by someone else since. */
void dirty_doubt(struct dirty_table *table);

static inline bool dirty_has_file(const struct dirty_table *table, uint64_t file_id)
{
	return map_find(&table->files, file_id, 0);
}

/* The dirty pages of a file that belong to the scope. */
uint64_t dirty_count(const struct dirty_table *table, uint64_t file_id);
/* Those of them that have surely not been written to since a time. */
uint64_t dirty_count_before(const struct dirty_table *table, uint64_t file_id, int64_t time);
