/*
 * Follows the options of a file of version 7. trace-cmd writes those that locate the records last,
 * so where the chain breaks, the sections are found by stepping from one to the next instead.
 */
#include <inttypes.h>

#include "import/tracedat/codec.h"
#include "import/tracedat/file.h"

#define SECTION_COMPRESSED 1
#define SECTIONS_MAX 8192

struct section {
	uint16_t id;
	struct dat_extent body;
	bool whole;
};

static bool read_section(struct dat_file *file, uint64_t offset, struct section *section)
{
	struct cursor in = dat_peek(file, offset, DAT_SECTION_HEADER);
	uint16_t flags;
	uint64_t size;

	if (!cursor_u16(&in, &section->id) || !cursor_u16(&in, &flags) || !cursor_skip(&in, 4) ||
	    !cursor_u64(&in, &size))
		return false;
	offset += DAT_SECTION_HEADER;
	uint64_t room = file->in->size - MIN(offset, file->in->size);

	/* A recorder that died never came back to fill in the size. */
	section->whole = size <= room && (size || section->id != DAT_BUFFER);
	section->body = (struct dat_extent){ offset, section->whole ? size : room,
					     flags & SECTION_COMPRESSED };
	return true;
}

static uint64_t end_of(const struct section *section)
{
	return section->body.offset + section->body.size;
}

static int read_buffer_option(struct dat_file *file, struct cursor in, struct error *err)
{
	const char *name, *clock;
	uint32_t page_size, count, number;
	struct section section;
	uint64_t offset;

	if (!cursor_u64(&in, &offset) || !cursor_string(&in, &name) ||
	    !cursor_string(&in, &clock) || !cursor_u32(&in, &page_size) || !cursor_u32(&in, &count))
		return 0;
	struct dat_buffer *buffer = dat_add_buffer(file, name, offset);
	struct dat_extent data = { .compressed = file->codec };

	if (!buffer)
		return error_set(err, "the limit is %d instances", DAT_BUFFERS_MAX);
	buffer->clock = clock[0] ? memory_copy_string(clock) : NULL;
	buffer->page_size = page_size;
	/* The cursor stays good: it is over a copy, not over the file's window. */
	if (read_section(file, offset, &section) && section.id == DAT_BUFFER)
		data.compressed = data.compressed && section.body.compressed;
	for (; count && cursor_u32(&in, &number) && cursor_u64(&in, &data.offset) &&
	       cursor_u64(&in, &data.size);
	     count--)
		if (!dat_add_cpu(file, buffer, number, data))
			return error_set(err, "the limit is %d CPUs, and %d in all instances",
					 CPUS_MAX, DAT_STREAMS_MAX);
	return 0;
}

static bool is_part(unsigned id)
{
	return (id >= DAT_HEADERS && id <= DAT_COMMS) || id == DAT_MODULES;
}

/* Returns 1 and the next section's offset if this one is whole. */
static int read_options(struct dat_file *file, const struct section *options, uint64_t *next,
			struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer content = { 0 };
	struct section part;
	struct cursor body;
	uint64_t offset;
	uint32_t size;
	uint16_t id;

	if (dat_load(file, options->body, &content, err) < 0)
		return 0;
	struct cursor in = buffer_cursor(&content);

	in.big_endian = file->abi.big_endian;
	while (cursor_u16(&in, &id) && cursor_u32(&in, &size) && cursor_take(&in, size, &body)) {
		if (id == DAT_DONE)
			return cursor_u64(&body, next);
		if (id == DAT_BUFFER && read_buffer_option(file, body, err) < 0)
			return -1;
		if (is_part(id) && cursor_u64(&body, &offset) &&
		    read_section(file, offset, &part) && part.id == id)
			file->parts[id] = part.body;
		file->has_text_buffer |= id == DAT_TEXT_BUFFER;
		dat_apply_option(file, id, body);
	}
	return 0;
}

/* Returns 1 if the chain is whole. `*offset` is then where it ends, and else where it breaks. */
static int follow_options(struct dat_file *file, uint64_t *offset, struct error *err)
{
	AUTO_VALUE(map_free) struct map seen = { 0 };
	uint64_t next, bytes = 0;
	struct section section;

	for (; *offset && seen.count < SECTIONS_MAX && bytes < file->in->size; *offset = next) {
		if ((*map_at(&seen, *offset, 0))++ || !read_section(file, *offset, &section) ||
		    section.id != DAT_DONE)
			return 0;
		int result = read_options(file, &section, &next, err);

		bytes += section.body.size;
		if (result > 0 && !next)
			*offset = end_of(&section);
		if (result <= 0 || !next)
			return result;
	}
	return 0;
}

static bool buffer_is_known(const struct dat_file *file, uint64_t offset)
{
	for (size_t i = 0; i < file->buffers.count; i++)
		if (file->buffers.items[i].offset == offset)
			return true;
	return false;
}

/* Returns whether the sections from `offset` on fill the file exactly. */
static bool step_through(struct dat_file *file, uint64_t offset, bool recover)
{
	struct section section = { .whole = true };

	for (size_t count = 0; offset < file->in->size && count < SECTIONS_MAX; count++) {
		if (!read_section(file, offset, &section))
			return false;
		if (recover && is_part(section.id) && !file->parts[section.id].offset)
			file->parts[section.id] = section.body;
		if (recover && section.id == DAT_BUFFER && !buffer_is_known(file, offset))
			dat_recover_buffer(file, offset, section.body);
		offset = end_of(&section);
	}
	return section.whole;
}

int dat_read_version_7(struct dat_file *file, uint64_t offset, struct error *err)
{
	struct cursor in = dat_peek(file, offset, 256);
	const uint8_t *start = in.at;
	const char *compression, *version;
	uint64_t options;

	if (!cursor_string(&in, &compression) || !cursor_string(&in, &version) ||
	    !cursor_u64(&in, &options))
		return error_set(err, "its header is cut short");
	offset += (uint64_t)(in.at - start);
	if (strcmp(compression, "none") != 0 && !(file->codec = dat_codec_create(compression, err)))
		return -1;
	int whole = follow_options(file, &options, err);

	if (whole < 0)
		return -1;
	bool recover = !whole || (!file->buffers.count && !file->has_text_buffer);

	if (!step_through(file, recover ? offset : options, recover) ||
	    (!whole && options >= file->in->size))
		dat_say_cut(file);
	else if (!whole)
		trace_damaged(file->trace, "%s: the options at byte %" PRIu64 " are damaged",
			      file->in->name, options);
	return 0;
}
