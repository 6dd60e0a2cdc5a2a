/*
 * Finds each CPU's pages in order. They form a ring, with one more, the reader page, outside it.
 * The oldest records are on the reader page; then come the ring's, from the head to the commit
 * page. The kernel's own pointer to the head is stale while it writes, so the walk goes backwards
 * from the commit page to the link that is flagged as leading to the head. That also saves the
 * newest records first, where a dump lacks a part of the ring.
 */
#include <inttypes.h>
#include <stdio.h>

#include "ftrace/kernel_buffers.h"
#include "ftrace/page.h"

/* In a `next` pointer: it leads to the head, or the writer is moving the head on from there. */
#define LINK_FLAGS UINT64_C(3)
#define RING_PAGES_MAX (1 << 24)
#define PAGE_BYTES_MAX (16 << 20)
/* In the place of a page's address: records are missing here. */
#define PAGE_GAP 0

struct cpu_pages {
	struct ftrace_stream stream;
	struct kernel_pages *all;
	struct addresses pages; /* the newest first; they are taken from the end */
	uint64_t current, reader, reader_consumed, overwritten;
	struct buffer bytes;
	VECTOR(struct buffer) copies; /* if there are any, one for each of `pages` */
};

struct kernel_pages {
	struct kernel_memory *memory;
	struct trace *trace;
	const char *name;
	struct member link, data;
	uint64_t page_size;
	VECTOR(struct cpu_pages *) cpus;
	bool warned;
};

/* A struct buffer_page. */
struct descriptor {
	uint64_t next, previous, data;
	bool before_head;
};

static size_t header_size(const struct kernel_pages *all)
{
	return sizeof(uint64_t) + all->memory->abi.long_size;
}

static bool read_descriptor(struct kernel_pages *all, uint64_t address, struct descriptor *page)
{
	uint64_t link = address + all->link.offset;
	uint64_t next = kernel_pointer(all->memory, link);
	uint64_t previous = kernel_pointer(all->memory, link + all->memory->abi.long_size);

	page->before_head = next & LINK_FLAGS;
	page->next = (next & ~LINK_FLAGS) - all->link.offset;
	page->previous = (previous & ~LINK_FLAGS) - all->link.offset;
	return kernel_get(all->memory, address, all->data, &page->data) && next && previous;
}

static void warn_of_gap(struct kernel_pages *all, unsigned cpu)
{
	if (!all->warned)
		trace_damaged(
			all->trace,
			"%s lacks pages of the trace buffer, first on CPU %u; it is cut short "
			"or was filtered",
			all->name, cpu);
	all->warned = true;
}

static void add_gap(struct cpu_pages *cpu)
{
	warn_of_gap(cpu->all, cpu->stream.cpu);
	*VECTOR_ADD(cpu->pages) = PAGE_GAP;
}

static int check_step(struct cpu_pages *cpu, struct loop_guard *guard, uint64_t address,
		      struct error *err)
{
	if (loop_guard_trips(guard, address))
		return error_set(err, "the pages of CPU %u run in a loop", cpu->stream.cpu);
	if (guard->steps > RING_PAGES_MAX)
		return error_set(err, "CPU %u has over %d pages", cpu->stream.cpu, RING_PAGES_MAX);
	return 0;
}

/* The part of a broken ring that can be reached from the other side. */
static int add_oldest(struct cpu_pages *cpu, uint64_t commit, struct error *err)
{
	AUTO_VALUE(addresses_free) struct addresses oldest = { 0 };
	struct loop_guard guard = { 0 };
	struct descriptor page;
	bool past_head = false;

	add_gap(cpu);
	for (uint64_t at = commit; read_descriptor(cpu->all, at, &page); at = page.next) {
		if (check_step(cpu, &guard, at, err) < 0)
			return -1;
		if (past_head)
			*VECTOR_ADD(oldest) = page.data;
		past_head |= page.before_head;
	}
	while (oldest.count)
		*VECTOR_ADD(cpu->pages) = oldest.items[--oldest.count];
	return 0;
}

static int add_ring(struct cpu_pages *cpu, uint64_t commit, struct error *err)
{
	struct loop_guard guard = { 0 };
	struct descriptor page;

	for (uint64_t at = commit; read_descriptor(cpu->all, at, &page); at = page.previous) {
		if (guard.steps && (page.before_head || at == commit))
			return 0;
		if (check_step(cpu, &guard, at, err) < 0)
			return -1;
		*VECTOR_ADD(cpu->pages) = page.data;
	}
	return add_oldest(cpu, commit, err);
}

static int find_pages(struct cpu_pages *cpu, uint64_t buffer, struct error *err)
{
	struct kernel_memory *memory = cpu->all->memory;
	uint64_t reader = kernel_value(memory, buffer, "ring_buffer_per_cpu.reader_page");
	uint64_t commit = kernel_value(memory, buffer, "ring_buffer_per_cpu.commit_page");
	uint64_t written;

	if (commit != reader && add_ring(cpu, commit, err) < 0)
		return -1;
	if (!kernel_get(memory, reader, cpu->all->data, &cpu->reader)) {
		add_gap(cpu);
		return 0;
	}
	/* One that was never used is all zeros, which a filter may have left out. */
	if (kernel_get(memory, reader, kernel_member(memory, "buffer_page.write"), &written) &&
	    !written && !kernel_pointer(memory, cpu->reader + sizeof(uint64_t)))
		return 0;
	*VECTOR_ADD(cpu->pages) = cpu->reader;
	cpu->reader_consumed = kernel_value(memory, reader, "buffer_page.read");
	cpu->overwritten = kernel_value(memory, buffer, "ring_buffer_per_cpu.overrun") -
			   kernel_value(memory, buffer, "ring_buffer_per_cpu.last_overrun");
	return 0;
}

/* Reads the header and no more records than it counts. `bytes` stays empty if that fails. */
static void read_page(const struct kernel_pages *all, uint64_t address, struct buffer *bytes)
{
	struct kernel_memory *memory = all->memory;
	uint64_t commit;

	bytes->size = 0;
	if (address == PAGE_GAP ||
	    !kernel_uint(memory, address + sizeof(uint64_t), memory->abi.long_size, &commit))
		return;
	size_t size = MIN(header_size(all) + (commit & FTRACE_PAGE_LENGTH), all->page_size);

	if (memory->read(memory, address, buffer_reserve(bytes, size), size))
		bytes->size = size;
}

void kernel_pages_copy(struct kernel_pages *pages)
{
	for (size_t i = 0; i < pages->cpus.count; i++) {
		struct cpu_pages *cpu = pages->cpus.items[i];

		for (size_t page = 0; page < cpu->pages.count; page++)
			read_page(pages, cpu->pages.items[page], VECTOR_AT(cpu->copies, page));
	}
}

static struct cursor take_page(struct cpu_pages *cpu)
{
	cpu->current = cpu->pages.items[--cpu->pages.count];
	if (cpu->copies.count)
		return buffer_cursor(&cpu->copies.items[cpu->pages.count]);
	read_page(cpu->all, cpu->current, &cpu->bytes);
	return buffer_cursor(&cpu->bytes);
}

static int next_page(struct ftrace_stream *stream, struct cursor *page, struct error *err)
{
	struct cpu_pages *cpu = CONTAINER_OF(stream, struct cpu_pages, stream);

	/* The ring has wrapped since the reader page left it, and their records do not join. */
	if (cpu->current && cpu->current == cpu->reader && cpu->overwritten) {
		stream->gap = true;
		stream->missing = cpu->overwritten;
		cpu->overwritten = 0;
	}
	while (cpu->pages.count) {
		*page = take_page(cpu);
		uint64_t consumed = cpu->current == cpu->reader ? cpu->reader_consumed : 0;

		if (!cursor_left(page)) {
			warn_of_gap(cpu->all, stream->cpu);
			stream->gap = true;
			stream->missing = 0;
		} else if (cursor_left(page) > header_size(cpu->all) + consumed) {
			stream->skip = (uint32_t)consumed;
			return 1;
		}
	}
	cpu->current = 0;
	return 0;
}

static void locate(struct ftrace_stream *stream, char *text, size_t size)
{
	struct cpu_pages *cpu = CONTAINER_OF(stream, struct cpu_pages, stream);

	snprintf(text, size, "%s at address 0x%" PRIx64, cpu->all->name, cpu->current);
}

struct kernel_pages *kernel_pages_open(struct kernel_memory *memory,
				       const struct kernel_instance *instance, const char *name,
				       struct trace *trace, struct ftrace_merge *merge,
				       struct error *err)
{
	AUTO(kernel_pages_close) struct kernel_pages *all = NEW(struct kernel_pages);

	*all = (struct kernel_pages){ memory,
				      trace,
				      name,
				      kernel_member(memory, "buffer_page.list"),
				      kernel_member(memory, "buffer_page.page"),
				      kernel_page_size(memory, instance) };
	if (all->page_size > PAGE_BYTES_MAX) {
		error_set(err, "the trace buffer claims pages of %" PRIu64 " bytes",
			  all->page_size);
		return NULL;
	}
	for (unsigned number = 0; number < instance->cpus; number++) {
		uint64_t buffer;

		if (!kernel_cpu_buffer(memory, instance, number, &buffer))
			warn_of_gap(all, number);
		if (!buffer)
			continue;
		struct cpu_pages *cpu = *VECTOR_ADD(all->cpus) = NEW(struct cpu_pages);

		cpu->stream = (struct ftrace_stream){ next_page, number, .locate = locate };
		cpu->all = all;
		if (find_pages(cpu, buffer, err) < 0)
			return NULL;
	}
	for (size_t i = 0; i < all->cpus.count; i++)
		ftrace_merge_add(merge, &all->cpus.items[i]->stream);
	return TAKE(all);
}

void kernel_pages_close(struct kernel_pages *pages)
{
	for (size_t i = 0; i < pages->cpus.count; i++) {
		struct cpu_pages *cpu = pages->cpus.items[i];

		for (size_t page = 0; page < cpu->copies.count; page++)
			buffer_free(&cpu->copies.items[page]);
		VECTOR_FREE(cpu->copies);
		addresses_free(&cpu->pages);
		buffer_free(&cpu->bytes);
		free(cpu);
	}
	VECTOR_FREE(pages->cpus);
	free(pages);
}
