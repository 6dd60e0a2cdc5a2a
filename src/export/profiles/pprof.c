/* ktrail export --to pprof: one message of pprof's profile.proto, in gzip. */
#include <zlib.h>

#include "event/wall_clock.h"
#include "export/perfetto/protobuf.h"
#include "export/profiles/profile.h"
#include "select/missing.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_COMMENT = 13,

	VALUE_TYPE = 1,
	VALUE_UNIT = 2,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUE = 2,
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
};

/* A frame's address is an offset in its file, so every mapping begins at 0. */
#define MAPPING_BYTES BIT(48)
#define GZIP_WINDOW_BITS (15 + 16)

/* Each map leads to a number in the message, from 1. Its parts may come in any order. */
struct pprof {
	struct trace *trace;
	struct buffer message;
	struct map strings, functions, mappings, locations;
};

static void pprof_free(struct pprof *pprof)
{
	buffer_free(&pprof->message);
	map_free(&pprof->strings);
	map_free(&pprof->functions);
	map_free(&pprof->mappings);
	map_free(&pprof->locations);
}

/* Gives the number for a key. Returns whether it is new, and so has yet to be written. */
static bool number_is_new(struct map *numbers, uint64_t key, uint64_t subkey, uint64_t *number)
{
	uint64_t *known = map_at(numbers, key, subkey);
	bool is_new = !*known;

	if (is_new)
		*known = numbers->count;
	*number = *known;
	return is_new;
}

/* The empty string is number 0. */
static uint64_t string_number(struct pprof *pprof, string_id id)
{
	const struct string *string = trace_string(pprof->trace, id);
	uint64_t number = 0;

	if (id != STRING_EMPTY && number_is_new(&pprof->strings, id, 0, &number))
		proto_text(&pprof->message, PROFILE_STRING, string->text, string->length);
	return number;
}

static uint64_t text_number(struct pprof *pprof, const char *text)
{
	return string_number(pprof, trace_name(pprof->trace, text));
}

static uint64_t function_number(struct pprof *pprof, string_id name, string_id file)
{
	uint64_t name_number = string_number(pprof, name), file_number = string_number(pprof, file);
	struct buffer *out = &pprof->message;
	uint64_t number;

	if (!number_is_new(&pprof->functions, name, file, &number))
		return number;
	size_t start = proto_begin(out, PROFILE_FUNCTION);

	proto_number(out, FUNCTION_ID, number);
	proto_number(out, FUNCTION_NAME, name_number);
	proto_number(out, FUNCTION_FILE, file_number);
	proto_end(out, start);
	return number;
}

static uint64_t mapping_number(struct pprof *pprof, const struct stack_frame *frame)
{
	uint64_t file = string_number(pprof, frame->module),
		 build_id = string_number(pprof, frame->build_id);
	struct buffer *out = &pprof->message;
	uint64_t number = 0;

	if (!file || !number_is_new(&pprof->mappings, file, build_id, &number))
		return number;
	size_t start = proto_begin(out, PROFILE_MAPPING);

	proto_number(out, MAPPING_ID, number);
	proto_number(out, MAPPING_LIMIT, MAPPING_BYTES);
	proto_number(out, MAPPING_FILE, file);
	proto_number(out, MAPPING_BUILD_ID, build_id);
	proto_number(out, MAPPING_HAS_FUNCTIONS, true);
	proto_end(out, start);
	return number;
}

static uint64_t location_number(struct pprof *pprof, const struct flame_node *node)
{
	struct buffer *out = &pprof->message;
	struct stack_frame frame = { 0 };
	uint64_t number;

	if (!number_is_new(&pprof->locations, node->name, node->frame, &number))
		return number;
	if (node->frame)
		frame = *stack_frame_of(pprof->trace, node->frame - 1);
	struct text name = profile_name(pprof->trace, node);
	uint64_t function = function_number(
		pprof, names_add(&pprof->trace->names, name.data, name.length), frame.file);
	uint64_t mapping = mapping_number(pprof, &frame);
	size_t start = proto_begin(out, PROFILE_LOCATION);

	proto_number(out, LOCATION_ID, number);
	proto_number(out, LOCATION_MAPPING, mapping);
	proto_number(out, LOCATION_ADDRESS, frame.address);
	size_t line = proto_begin(out, LOCATION_LINE);

	proto_number(out, LINE_FUNCTION, function);
	proto_number(out, LINE_NUMBER, frame.line);
	proto_end(out, line);
	proto_end(out, start);
	return number;
}

/* The innermost frame comes first. */
static void add_sample(struct pprof *pprof, const struct flame_node *nodes, node_id leaf)
{
	AUTO_VALUE(buffer_free) struct buffer locations = { 0 };
	struct buffer *out = &pprof->message;

	for (node_id id = leaf; id != NODE_ROOT; id = nodes[id].parent)
		buffer_add_varint(&locations, location_number(pprof, &nodes[id]));
	size_t start = proto_begin(out, PROFILE_SAMPLE),
	       packed = proto_begin(out, SAMPLE_LOCATIONS);

	buffer_add(out, locations.data, locations.size);
	proto_end(out, packed);
	proto_number(out, SAMPLE_VALUE, nodes[leaf].own);
	proto_end(out, start);
}

static void add_heading(struct pprof *pprof, const char *measure)
{
	AUTO_VALUE(buffer_free) struct buffer comment = { 0 };
	struct missing missing = missing_from(pprof->trace);
	struct buffer *out = &pprof->message;

	proto_text(out, PROFILE_STRING, "", 0);
	uint64_t type = text_number(pprof, measure), unit = text_number(pprof, "nanoseconds");
	size_t start = proto_begin(out, PROFILE_SAMPLE_TYPE);

	proto_number(out, VALUE_TYPE, type);
	proto_number(out, VALUE_UNIT, unit);
	proto_end(out, start);
	if (pprof->trace->info.wall_start)
		proto_number(out, PROFILE_TIME,
			     (uint64_t)trace_wall_time(pprof->trace, missing.start));
	proto_number(out, PROFILE_DURATION, (uint64_t)wrapping_sub(missing.end, missing.start));
	buffer_add_string(&comment, "ktrail: ");
	missing_describe(&missing, &comment);
	uint64_t comment_number = text_number(pprof, buffer_string(&comment));

	proto_number(out, PROFILE_COMMENT, comment_number);
}

static int add_gzipped(struct buffer *out, const struct buffer *content, struct error *err)
{
	z_stream stream = { .next_in = (Bytef *)content->data, .avail_in = (uInt)content->size };

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return error_set(err, "out of memory for gzip");
	stream.avail_out = (uInt)deflateBound(&stream, content->size);
	stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
	int result = deflate(&stream, Z_FINISH);

	buffer_commit(out, (char *)stream.next_out);
	deflateEnd(&stream);
	return result == Z_STREAM_END ? 0 : error_set(err, "the profile could not be compressed");
}

static int run(struct export_job *job, struct error *err)
{
	AUTO_VALUE(profile_free) struct profile profile = { 0 };
	AUTO_VALUE(pprof_free) struct pprof pprof = { job->trace };

	if (profile_read(&profile, job, true, err) < 0)
		return -1;
	add_heading(&pprof, profile.measure);
	for (node_id id = 0; id < profile.tree->nodes.count; id++)
		if (profile.tree->nodes.items[id].own)
			add_sample(&pprof, profile.tree->nodes.items, id);
	return add_gzipped(&job->out->buffer, &pprof.message, err);
}

static const struct export_format pprof_format = {
	.name = "pprof",
	.about = "stacks weighed by time, for pprof and profile stores",
	.output = EXPORT_BINARY,
	.run = run,
};
REGISTER(export_formats, pprof_format);
