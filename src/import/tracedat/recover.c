/*
 * Finds the CPUs in a section of records without the table that lists them. They follow each other
 * on page boundaries, and those without records are left out, so their numbers are taken from the
 * kernel's counts, which are written earlier in the file.
 */
#include "ftrace/page.h"
#include "import/tracedat/file.h"

/* Each instance is compared with all others, which must stay quick. */
#define RECOVERED_MAX 64

/* The counts of the next CPU with records in an instance, from index `*at` on; or NULL. */
static const struct dat_stats *next_busy(const struct dat_file *file, unsigned buffer, size_t *at)
{
	while (*at < file->stats.count) {
		const struct dat_stats *stats = &file->stats.items[(*at)++];

		if (stats->buffer == buffer && stats->records)
			return stats;
	}
	return NULL;
}

static const char *buffer_name(const struct dat_file *file, unsigned buffer)
{
	return buffer ? file->stats_names.items[buffer - 1] : "";
}

/* The first instance that had records and has no section yet. */
static unsigned next_instance(const struct dat_file *file)
{
	for (unsigned buffer = 0; buffer <= file->stats_names.count; buffer++) {
		size_t known = 0, at = 0;

		while (known < file->buffers.count &&
		       strcmp(file->buffers.items[known].name, buffer_name(file, buffer)) != 0)
			known++;
		if (known == file->buffers.count && next_busy(file, buffer, &at))
			return buffer;
	}
	return 0;
}

static uint64_t end_of_chunks(struct dat_file *file, uint64_t at, uint64_t end)
{
	struct cursor in = dat_peek(file, at, 4);
	uint32_t count = 0, packed = 1;

	cursor_u32(&in, &count);
	for (at += 4; count && packed && at < end; count--) {
		in = dat_peek(file, at, 4);
		cursor_u32(&in, &packed);
		at += 8 + (uint64_t)packed;
	}
	return at;
}

/* A CPU's pages end with the last of its records, or else where time steps back. */
static uint64_t end_of_pages(struct dat_file *file, uint64_t at, uint64_t end, uint64_t records)
{
	uint64_t latest = 0, count = 0;

	for (; at < end && (!count || count != records); at += file->page_size) {
		struct ftrace_record record;
		struct ftrace_page page;

		ftrace_page_open(&page, dat_peek(file, at, file->page_size), &file->abi);
		if (page.stamp < latest)
			break;
		latest = page.stamp;
		while (ftrace_page_next(&page, &record))
			count++;
	}
	return at;
}

static uint64_t next_page_boundary(const struct dat_file *file, uint64_t offset)
{
	return (offset + file->page_size - 1) / file->page_size * file->page_size;
}

void dat_recover_buffer(struct dat_file *file, uint64_t offset, struct dat_extent body)
{
	if (file->page_size < DAT_PAGE_MIN || file->page_size > DAT_PAGE_MAX ||
	    file->buffers.count >= RECOVERED_MAX)
		return;
	uint64_t at = next_page_boundary(file, body.offset), end = body.offset + body.size;
	unsigned instance = next_instance(file), number = 0;
	struct dat_buffer *buffer =
		at < end ? dat_add_buffer(file, buffer_name(file, instance), offset) : NULL;
	size_t stats_at = 0;

	if (!buffer)
		return;
	trace_damaged(file->trace, "%s lacks its table of CPUs, so their numbers are inferred",
		      file->in->name);
	dat_read_long_size(file);
	for (; at < end; number++) {
		const struct dat_stats *stats = next_busy(file, instance, &stats_at);
		struct dat_extent data = { at, 0, body.compressed && file->codec };

		at = data.compressed ? end_of_chunks(file, at, end)
				     : end_of_pages(file, at, end, stats ? stats->records : 0);
		data.size = at - data.offset;
		number = stats ? stats->cpu : number;
		if (!dat_add_cpu(file, buffer, number, data))
			return;
		at = next_page_boundary(file, at);
	}
}
