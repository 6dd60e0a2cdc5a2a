/* The header that both versions share, and access to the file's parts. */
#include "import/tracedat/file.h"

#include <inttypes.h>

#include "import/tracedat/codec.h"

struct cursor dat_peek(struct dat_file *file, uint64_t offset, size_t size)
{
	struct cursor bytes = cursor_over(NULL, 0);

	if (input_seek(file->in, offset))
		bytes = input_peek(file->in, size);
	bytes.end = bytes.at + MIN(size, cursor_left(&bytes));
	bytes.big_endian = file->abi.big_endian;
	return bytes;
}

void dat_say_cut(struct dat_file *file)
{
	if (!file->said_cut)
		trace_damaged(file->trace, "%s is cut short at byte %" PRIu64, file->in->name,
			      file->in->size);
	file->said_cut = true;
}

int dat_load(struct dat_file *file, struct dat_extent extent, struct buffer *content,
	     struct error *err)
{
	struct cursor in = dat_peek(file, extent.offset, 8);
	uint32_t packed = 0, unpacked = 0;

	content->size = 0;
	if (extent.compressed && (!cursor_u32(&in, &packed) || !cursor_u32(&in, &unpacked)))
		return error_set(err, "the part at byte %" PRIu64 " is cut short", extent.offset);
	if (MAX(extent.size, MAX(packed, unpacked)) > DAT_PART_MAX)
		return error_set(err, "the part at byte %" PRIu64 " is over the limit of %d MiB",
				 extent.offset, DAT_PART_MAX >> 20);
	if (!extent.compressed) {
		size_t size = MIN(extent.size, file->in->size);

		content->size =
			input_read_at(file->in, extent.offset, buffer_reserve(content, size), size);
	} else if (unpacked &&
		   (!file->codec ||
		    !dat_codec_unpack(file->codec, dat_peek(file, extent.offset + 8, packed),
				      unpacked, content))) {
		return error_set(err, "the part at byte %" PRIu64 " cannot be unpacked",
				 extent.offset);
	}
	return 0;
}

struct dat_buffer *dat_add_buffer(struct dat_file *file, const char *name, uint64_t offset)
{
	if (file->buffers.count >= DAT_BUFFERS_MAX)
		return NULL;
	struct dat_buffer *buffer = VECTOR_ADD(file->buffers);

	buffer->name = memory_copy_string(name);
	buffer->offset = offset;
	buffer->page_size = file->page_size;
	return buffer;
}

bool dat_add_cpu(struct dat_file *file, struct dat_buffer *buffer, uint32_t number,
		 struct dat_extent data)
{
	if (number >= CPUS_MAX || file->stream_count >= DAT_STREAMS_MAX)
		return false;
	file->cpu_count = MAX(file->cpu_count, number + 1);
	file->stream_count += !!data.size;
	if (data.size)
		*VECTOR_ADD(buffer->cpus) = (struct dat_cpu){ number, data };
	return true;
}

int dat_read_layout(struct dat_file *file, struct error *err)
{
	struct cursor in = dat_peek(file, 0, 64);
	const uint8_t *start = in.at;
	const char *version;
	uint8_t big_endian, long_size;

	if (!cursor_skip(&in, strlen(DAT_MAGIC)) || !cursor_string(&in, &version) ||
	    !cursor_u8(&in, &big_endian) || !cursor_u8(&in, &long_size))
		return error_set(err, "its header is cut short");
	if (strcmp(version, "6") != 0 && strcmp(version, "7") != 0)
		return error_set(err, "it is a trace.dat of version %s; ktrail reads 6 and 7",
				 version);
	file->version = (unsigned)(version[0] - '0');
	file->abi = (struct ftrace_abi){ big_endian, long_size == 4 ? 4 : 8 };
	in.big_endian = big_endian;
	if (!cursor_u32(&in, &file->page_size))
		return error_set(err, "its header is cut short");
	if (file->version == 6)
		return dat_read_version_6(file, (uint64_t)(in.at - start), err);
	return dat_read_version_7(file, (uint64_t)(in.at - start), err);
}

void dat_file_free(struct dat_file *file)
{
	for (size_t i = 0; i < file->buffers.count; i++) {
		free(file->buffers.items[i].name);
		free(file->buffers.items[i].clock);
		VECTOR_FREE(file->buffers.items[i].cpus);
	}
	for (size_t i = 0; i < file->stats_names.count; i++)
		free(file->stats_names.items[i]);
	VECTOR_FREE(file->buffers);
	VECTOR_FREE(file->stats);
	VECTOR_FREE(file->stats_names);
	if (file->codec)
		dat_codec_destroy(file->codec);
	free(file->uname);
	free(file->clock);
	free(file->recorder);
	free(file->last_boot);
}
