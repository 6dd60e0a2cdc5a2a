/* Keeps the entries in chunks of neighbouring pages, linked by file. */
#include "capture/bpf/dirty.h"

#include "base/pointer_map.h"
#include "base/units.h"

#define CHUNK_PAGES 64
#define CHUNK_COST 512 /* bytes, with its share of the maps */
#define CHUNKS_MIN 1024
#define PAGE_WENT_OUT (1U << 31) /* since its folio last turned dirty */

/*
 * Writeback comes within a minute or so. A page that waits this long goes to another disk. After
 * it, the programs stop reporting other writers of the file (programs/scope_files.bpf.c).
 */
#define CHUNK_LIFE_NS (600 * NS_PER_S)

struct dirty_chunk {
	struct dirty_chunk *next; /* of the same file */
	uint64_t file_id, number;
	int64_t touched, touched_by_scope;
	uint32_t pages[CHUNK_PAGES];
};

void dirty_init(struct dirty_table *table, size_t bytes)
{
	*table = (struct dirty_table){
		.chunk_limit = MAX(bytes / CHUNK_COST, CHUNKS_MIN),
		.sweep_at = CHUNKS_MIN,
	};
}

void dirty_free(struct dirty_table *table)
{
	MAP_EACH(entry, &table->chunks)
		free(pointer_in(entry->value));
	map_free(&table->chunks);
	map_free(&table->files);
}

void dirty_keep(const struct dirty_table *table, struct trace *trace)
{
	MAP_EACH(entry, &table->chunks) {
		const struct dirty_chunk *chunk = pointer_in(entry->value);

		for (unsigned i = 0; i < CHUNK_PAGES; i++)
			if (!i || chunk->pages[i] != chunk->pages[i - 1])
				trace_keep_task_info(trace, chunk->pages[i] & PAGE_OWNER);
	}
}

static bool has_expired(const struct dirty_table *table, const struct dirty_chunk *chunk)
{
	return table->now - chunk->touched >= CHUNK_LIFE_NS;
}

static bool is_needed(const struct dirty_table *table, const struct dirty_chunk *chunk)
{
	uint32_t all = 0;

	for (unsigned i = 0; i < CHUNK_PAGES; i++)
		all |= chunk->pages[i];
	return all & PAGE_DIRTY && !has_expired(table, chunk);
}

/* Frees a file's chunks from `first_number` on that are not needed; gives the list's new start. */
static struct dirty_chunk *prune(struct dirty_table *table, struct dirty_chunk *first,
				 uint64_t first_number)
{
	table->recent = NULL;
	for (struct dirty_chunk **link = &first, *chunk; (chunk = *link);) {
		if (chunk->number < first_number || is_needed(table, chunk)) {
			link = &chunk->next;
			continue;
		}
		*link = chunk->next;
		map_remove(&table->chunks, chunk->file_id, chunk->number);
		free(chunk);
	}
	return first;
}

static void sweep(struct dirty_table *table)
{
	struct map files = table->files;

	table->files = (struct map){ 0 };
	MAP_EACH(entry, &files) {
		struct dirty_chunk *first = prune(table, pointer_in(entry->value), 0);

		if (first)
			pointer_put(&table->files, entry->key, 0, first);
	}
	map_free(&files);
	table->sweep_at = MIN(2 * table->chunks.count + CHUNKS_MIN, table->chunk_limit);
}

static bool make_room(struct dirty_table *table)
{
	if (table->chunks.count < table->sweep_at)
		return true;
	/* A full table is not searched again for each page that does not fit. */
	if (table->now >= table->next_full_sweep) {
		sweep(table);
		if (table->chunks.count > table->chunk_limit - table->chunk_limit / 8)
			table->next_full_sweep = table->now + 100 * NS_PER_MS;
	}
	table->overflowed |= table->chunks.count >= table->chunk_limit;
	return table->chunks.count < table->chunk_limit;
}

static struct dirty_chunk *find_chunk(struct dirty_table *table, uint64_t file_id, uint64_t number)
{
	if (!table->recent || table->recent->number != number || table->recent->file_id != file_id)
		table->recent = pointer_find(&table->chunks, file_id, number);
	return table->recent;
}

/* NULL if the table is full. */
static struct dirty_chunk *chunk_at(struct dirty_table *table, uint64_t file_id, uint64_t number)
{
	struct dirty_chunk *chunk = find_chunk(table, file_id, number);

	if (!chunk && make_room(table)) {
		chunk = NEW(struct dirty_chunk);
		chunk->file_id = file_id;
		chunk->number = number;
		chunk->next = pointer_find(&table->files, file_id, 0);
		pointer_put(&table->files, file_id, 0, chunk);
		pointer_put(&table->chunks, file_id, number, chunk);
	}
	if (!chunk)
		return NULL;
	if (has_expired(table, chunk))
		memset(chunk->pages, 0, sizeof(chunk->pages));
	return chunk;
}

enum change {
	CHANGE_ALL,
	CHANGE_CLEAN,
	CHANGE_BY_CALL,
};

static void set_range(struct dirty_table *table, struct page_range range, uint32_t entry,
		      enum change change)
{
	while (range.first < range.end) {
		uint64_t number = range.first / CHUNK_PAGES;
		uint64_t end = MIN(range.end, (number + 1) * CHUNK_PAGES);
		struct dirty_chunk *chunk = chunk_at(table, range.file_id, number);

		for (; chunk && range.first < end; range.first++) {
			uint32_t *page = &chunk->pages[range.first % CHUNK_PAGES];
			uint32_t state = *page & PAGE_WENT_OUT ? PAGE_WENT_OUT : PAGE_DIRTY;

			if (change == CHANGE_CLEAN && *page && !(*page & PAGE_WENT_OUT))
				continue;
			*page = entry;
			if (change == CHANGE_BY_CALL)
				*page |= state;
			chunk->touched = table->now;
			if (entry & PAGE_OF_SCOPE)
				chunk->touched_by_scope = table->now;
		}
		range.first = end;
	}
}

void dirty_set_folio(struct dirty_table *table, struct page_range range, uint32_t entry)
{
	set_range(table, range, entry, CHANGE_ALL);
}

void dirty_set_clean_pages(struct dirty_table *table, struct page_range range, uint32_t entry)
{
	set_range(table, range, entry, CHANGE_CLEAN);
}

void dirty_set_written(struct dirty_table *table, struct page_range range, uint32_t owner)
{
	set_range(table, range, owner, CHANGE_BY_CALL);
}

uint32_t dirty_take(struct dirty_table *table, uint64_t file_id, uint64_t page)
{
	struct dirty_chunk *chunk = find_chunk(table, file_id, page / CHUNK_PAGES);

	if (!chunk || has_expired(table, chunk))
		return 0;
	uint32_t entry = chunk->pages[page % CHUNK_PAGES];

	chunk->pages[page % CHUNK_PAGES] = (entry & ~PAGE_DIRTY) | PAGE_WENT_OUT;
	return entry & ~PAGE_WENT_OUT;
}

void dirty_truncate(struct dirty_table *table, uint64_t file_id, uint64_t first_page)
{
	struct dirty_chunk *first = pointer_find(&table->files, file_id, 0);

	for (struct dirty_chunk *chunk = first; chunk; chunk = chunk->next)
		for (unsigned i = 0; i < CHUNK_PAGES; i++)
			if (chunk->number * CHUNK_PAGES + i >= first_page)
				chunk->pages[i] = 0;
	first = prune(table, first, first_page / CHUNK_PAGES);
	if (first)
		pointer_put(&table->files, file_id, 0, first);
	else
		map_remove(&table->files, file_id, 0);
}

void dirty_doubt(struct dirty_table *table)
{
	table->doubted = true;
	MAP_EACH(entry, &table->chunks) {
		struct dirty_chunk *chunk = pointer_in(entry->value);

		for (unsigned i = 0; i < CHUNK_PAGES; i++)
			chunk->pages[i] &= ~(uint32_t)(PAGE_OWNER | PAGE_REASON);
	}
}

uint64_t dirty_count(const struct dirty_table *table, uint64_t file_id)
{
	return dirty_count_before(table, file_id, TIME_MAX);
}

uint64_t dirty_count_before(const struct dirty_table *table, uint64_t file_id, int64_t time)
{
	const uint32_t both = PAGE_DIRTY | PAGE_OF_SCOPE;
	uint64_t count = 0;

	for (const struct dirty_chunk *chunk = pointer_find(&table->files, file_id, 0); chunk;
	     chunk = chunk->next)
		for (unsigned i = 0; chunk->touched_by_scope < time && i < CHUNK_PAGES; i++)
			count += (chunk->pages[i] & both) == both;
	return count;
}
