/* Walks a file of version 6, whose parts follow each other. */
#include <inttypes.h>

#include "import/tracedat/file.h"

#define LABEL_SIZE 10
#define OPTION_PEEK_MAX 4096

struct walk {
	struct dat_file *file;
	uint64_t at;
	bool cut; /* once set, every read gives 0 */
};

static struct cursor take(struct walk *walk, uint64_t size, size_t wanted)
{
	uint64_t start = walk->at, total = walk->file->in->size;

	walk->cut |= start > total || size > total - start;
	if (walk->cut)
		return cursor_over(NULL, 0);
	walk->at += size;
	return wanted ? dat_peek(walk->file, start, MIN(size, wanted)) : cursor_over(NULL, 0);
}

static uint64_t take_number(struct walk *walk, size_t size)
{
	struct cursor in = take(walk, size, size);
	uint64_t value;

	return cursor_uint(&in, size, &value) ? value : 0;
}

static void skip_sized(struct walk *walk, size_t size_of_size)
{
	take(walk, take_number(walk, size_of_size), 0);
}

static void skip_name(struct walk *walk)
{
	struct cursor in = dat_peek(walk->file, walk->at, DAT_NAME_MAX);
	const char *name;

	take(walk, cursor_string(&in, &name) ? strlen(name) + 1 : UINT64_MAX, 0);
}

static void skip_formats(struct walk *walk)
{
	for (uint64_t count = take_number(walk, 4); count && !walk->cut; count--)
		skip_sized(walk, 8);
}

static void skip_part(struct walk *walk, enum dat_option part)
{
	if (part == DAT_HEADERS) {
		for (int header = 0; header < 2; header++) {
			skip_name(walk);
			skip_sized(walk, 8);
		}
	} else if (part == DAT_FTRACE_FORMATS) {
		skip_formats(walk);
	} else if (part == DAT_EVENT_FORMATS) {
		for (uint64_t count = take_number(walk, 4); count && !walk->cut; count--) {
			skip_name(walk);
			skip_formats(walk);
		}
	} else {
		skip_sized(walk, part == DAT_COMMS ? 8 : 4);
	}
}

static bool take_label(struct walk *walk, const char label[LABEL_SIZE])
{
	struct cursor in = dat_peek(walk->file, walk->at, LABEL_SIZE);
	bool found = cursor_left(&in) == LABEL_SIZE && !memcmp(in.at, label, LABEL_SIZE);

	take(walk, found ? LABEL_SIZE : 0, 0);
	return found;
}

/* Returns whether each table of CPUs is followed by the text of `trace_clock`. */
static bool read_options(struct walk *walk)
{
	bool clocks = false;

	for (unsigned id; (id = (unsigned)take_number(walk, 2)) != DAT_DONE;) {
		struct cursor body = take(walk, take_number(walk, 4), OPTION_PEEK_MAX);
		const char *name;
		uint64_t offset;

		clocks |= id == DAT_CLOCK;
		if (id != DAT_BUFFER)
			dat_apply_option(walk->file, id, body);
		else if (cursor_u64(&body, &offset) && cursor_string(&body, &name))
			dat_add_buffer(walk->file, name, offset);
	}
	return clocks;
}

static int read_cpus(struct dat_file *file, struct dat_buffer *buffer, uint64_t count, bool clocks,
		     struct error *err)
{
	struct walk walk = { file, buffer->offset };

	if (!take_label(&walk, "flyrecord")) {
		trace_damaged(file->trace, "%s has no table of CPUs at byte %" PRIu64,
			      file->in->name, buffer->offset);
		return 0;
	}
	for (uint32_t cpu = 0; cpu < count && !walk.cut; cpu++) {
		struct dat_extent data = { take_number(&walk, 8) };

		data.size = take_number(&walk, 8);
		if (!dat_add_cpu(file, buffer, cpu, data))
			return error_set(err, "the limit is %d CPUs, and %d in all instances",
					 CPUS_MAX, DAT_STREAMS_MAX);
	}
	if (walk.cut)
		dat_say_cut(file);
	if (clocks) {
		struct cursor text = take(&walk, take_number(&walk, 8), OPTION_PEEK_MAX);

		buffer->clock = dat_chosen_clock(text);
		dat_apply_option(file, DAT_CLOCK, text);
	}
	return 0;
}

int dat_read_version_6(struct dat_file *file, uint64_t offset, struct error *err)
{
	struct walk walk = { file, offset };

	for (enum dat_option part = DAT_HEADERS; part <= DAT_COMMS; part++) {
		uint64_t start = walk.at;

		skip_part(&walk, part);
		file->parts[part] = (struct dat_extent){ start, walk.at - start };
	}
	uint64_t cpus = take_number(&walk, 4);

	dat_add_buffer(file, "", 0);
	bool clocks = take_label(&walk, "options  ") && read_options(&walk);

	if (walk.cut)
		return error_set(err,
				 "it is cut short or damaged at byte %" PRIu64
				 ", before its first record",
				 walk.at);
	file->buffers.items[0].offset = walk.at;
	file->has_text_buffer = take_label(&walk, "latency  ");
	for (size_t i = 0; i < file->buffers.count && !file->has_text_buffer; i++)
		if (read_cpus(file, &file->buffers.items[i], cpus, clocks, err) < 0)
			return -1;
	return 0;
}
