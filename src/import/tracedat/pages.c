/* Reads a CPU's data a few pages at a time. Compressed, it is a count and that many chunks. */
#include "import/tracedat/pages.h"

#include <inttypes.h>
#include <stdio.h>

#include "import/tracedat/codec.h"

#define READ_BYTES (32 << 10)
#define CHUNK_MAX (64 << 20)
#define CHUNKS_HELD_MAX (UINT64_C(1) << 30)
/* After this many bad chunks in a row, the sizes that lead from one to the next are wrong too. */
#define BAD_CHUNKS_MAX 3

struct dat_pages {
	struct ftrace_stream stream;
	struct dat_file *file;
	struct dat_extent rest;
	uint32_t page_size, chunks_left;
	bool started;
	struct buffer bytes, packed;
	struct cursor unread; /* of `bytes` */
	uint64_t place;       /* of the page or chunk that was given last */
	size_t held;
};

static int hold(struct dat_pages *pages, size_t size, struct error *err)
{
	if (size > pages->held) {
		pages->file->chunk_bytes += size - pages->held;
		pages->held = size;
	}
	if (pages->file->chunk_bytes > CHUNKS_HELD_MAX)
		return error_set(err, "%s: reading all of its CPUs at once would take over 1 GiB",
				 pages->file->in->name);
	return 0;
}

/* Takes the next bytes of the CPU's data, and ends it if the file does. */
static struct cursor take(struct dat_pages *pages, size_t size, struct buffer *into)
{
	struct input *in = pages->file->in;
	size_t there = MIN(size, in->size - MIN(pages->rest.offset, in->size));

	into->size = 0;
	into->size = input_read_at(in, pages->rest.offset, buffer_reserve(into, there), there);
	pages->rest.offset += size;
	if (into->size < size) {
		dat_say_cut(pages->file);
		pages->rest.size = pages->chunks_left = 0;
	}
	struct cursor bytes = buffer_cursor(into);

	bytes.big_endian = pages->file->abi.big_endian;
	return bytes;
}

static int read_plain(struct dat_pages *pages, struct error *err)
{
	size_t size =
		MIN(pages->rest.size, MAX(READ_BYTES / pages->page_size, 1) * pages->page_size);

	if (hold(pages, size, err) < 0)
		return -1;
	pages->rest.size -= size;
	pages->unread = take(pages, size, &pages->bytes);
	pages->stream.gap = size && !cursor_left(&pages->unread);
	return 0;
}

/* Returns 1 if the chunk is bad. */
static int read_chunk(struct dat_pages *pages, struct error *err)
{
	pages->place = pages->rest.offset;
	pages->chunks_left--;
	struct cursor in = take(pages, 8, &pages->packed);
	uint32_t packed, size;

	if (!cursor_u32(&in, &packed) || !cursor_u32(&in, &size))
		return 1;
	if (!packed || !size || packed > CHUNK_MAX || size > CHUNK_MAX) {
		pages->chunks_left = 0;
		return 1;
	}
	if (hold(pages, (size_t)size + packed, err) < 0)
		return -1;
	if (!dat_codec_unpack(pages->file->codec, take(pages, packed, &pages->packed), size,
			      &pages->bytes))
		return 1;
	pages->unread = buffer_cursor(&pages->bytes);
	return 0;
}

static int read_compressed(struct dat_pages *pages, struct error *err)
{
	struct dat_file *file = pages->file;

	if (!pages->started) {
		struct cursor in = take(pages, 4, &pages->packed);

		pages->stream.gap = !cursor_u32(&in, &pages->chunks_left);
		pages->started = true;
	}
	for (int bad = 0; pages->chunks_left && bad < BAD_CHUNKS_MAX; bad++) {
		int result = read_chunk(pages, err);

		if (result <= 0)
			return result;
		pages->stream.gap = true;
		if (pages->rest.offset <= file->in->size)
			trace_damaged(file->trace,
				      "%s: the chunk of CPU %u at byte %" PRIu64 " is damaged",
				      file->in->name, pages->stream.cpu, pages->place);
	}
	pages->chunks_left = 0;
	return 0;
}

static int next_page(struct ftrace_stream *stream, struct cursor *page, struct error *err)
{
	struct dat_pages *pages = CONTAINER_OF(stream, struct dat_pages, stream);

	if (!cursor_left(&pages->unread)) {
		uint64_t start = pages->rest.offset;

		if ((pages->rest.compressed ? read_compressed : read_plain)(pages, err) < 0)
			return -1;
		pages->place = pages->rest.compressed ? pages->place : start;
	} else if (!pages->rest.compressed) {
		pages->place += pages->page_size;
	}
	cursor_take(&pages->unread, MIN(pages->page_size, cursor_left(&pages->unread)), page);
	return cursor_left(page) != 0;
}

static int64_t convert_time(struct ftrace_stream *stream, uint64_t stamp)
{
	const struct dat_file *file = CONTAINER_OF(stream, struct dat_pages, stream)->file;

	if (file->tsc_multiplier)
		stamp = (uint64_t)((__uint128_t)stamp * file->tsc_multiplier >> file->tsc_shift);
	return (int64_t)(stamp + file->time_offset_ns);
}

static void locate(struct ftrace_stream *stream, char *text, size_t size)
{
	struct dat_pages *pages = CONTAINER_OF(stream, struct dat_pages, stream);

	snprintf(text, size, "%s at byte %" PRIu64, pages->file->in->name, pages->place);
}

struct ftrace_stream *dat_pages_open(struct dat_file *file, const struct dat_buffer *buffer,
				     const struct dat_cpu *cpu)
{
	struct dat_pages *pages = NEW(struct dat_pages);

	pages->stream = (struct ftrace_stream){ next_page, cpu->number, .locate = locate };
	if (file->tsc_multiplier || file->time_offset_ns)
		pages->stream.convert_time = convert_time;
	pages->file = file;
	pages->rest = cpu->data;
	pages->page_size = buffer->page_size;
	pages->unread = cursor_over(NULL, 0);
	return &pages->stream;
}

void dat_pages_close(struct ftrace_stream *stream)
{
	struct dat_pages *pages = CONTAINER_OF(stream, struct dat_pages, stream);

	buffer_free(&pages->bytes);
	buffer_free(&pages->packed);
	free(pages);
}
