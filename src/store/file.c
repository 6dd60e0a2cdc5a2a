/* Writes the chunks of one file. */
#include "store/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "store/chunk.h"

/* Room for what ends a file: an entry of the index, and its types with their totals. */
#define ENTRY_BYTES_MAX 320
#define TOTALS_BYTES (8 << 10)
#define RESERVE_STEP_BYTES (32 << 10)

/* Lets the reader of a pipe know the types that may come, before any event does. */
static void announce_types(struct ktr_file *file)
{
	struct buffer *out = &file->out->buffer;
	size_t start = chunk_begin(out, CHUNK_TYPES), empty = out->size;

	for (size_t id = MAX(file->types_written, BUILTIN_TYPES); id < file->trace->types.count;
	     id++)
		if (file->trace->types.items[id]->wanted && out->size - start < CHUNK_BODY_MAX / 2)
			type_write(out, file->trace->types.items[id], 0);
	file->types_written = file->trace->types.count;
	if (out->size == empty)
		out->size = start;
	else
		chunk_end(out, start);
}

static void tell_new_facts(struct ktr_file *file)
{
	struct buffer *out = &file->out->buffer;

	if (file->facts_version == file->trace->facts_version)
		return;
	size_t start = chunk_begin(out, CHUNK_FACTS);

	facts_write(out, file->trace);
	chunk_end(out, start);
	file->facts_version = file->trace->facts_version;
}

/* Also gives back what is reserved. Only a file that the output has made is the writer's to cut. */
static void cut_at(struct ktr_file *file, uint64_t size)
{
	struct output *out = file->out;

	if (out->fd != STDOUT_FILENO && lseek(out->fd, 0, SEEK_CUR) == (off_t)out->written &&
	    ftruncate(out->fd, (off_t)size) == 0 && lseek(out->fd, (off_t)size, SEEK_SET) >= 0)
		out->written = size;
	file->reserved_bytes = 0;
}

/* Writes the output's buffer and then `data`. If that fails, the file is `before` again. */
static int commit(struct ktr_file *file, const struct ktr_file *before, const char *data,
		  size_t size, struct error *err)
{
	uint64_t written = file->out->written;

	if (output_write(file->out, data, size, err) == 0)
		return 0;
	*file = *before;
	cut_at(file, written);
	return -1;
}

int ktr_file_begin(struct ktr_file *file, struct error *err)
{
	if (file->begun)
		return 0;
	const struct ktr_file before = *file;
	size_t start = chunk_begin(&file->out->buffer, CHUNK_HEADER);

	header_write(&file->out->buffer, &file->header, file->trace);
	chunk_end(&file->out->buffer, start);
	file->begun = true;
	file->facts_version = file->trace->facts_version;
	announce_types(file);
	file->header_bytes = file->out->buffer.size;
	return commit(file, &before, NULL, 0, err);
}

int ktr_file_add(struct ktr_file *file, const struct encoded *chunk, struct error *err)
{
	if (ktr_file_begin(file, err) < 0)
		return -1;
	const struct ktr_file before = *file;

	tell_new_facts(file);
	announce_types(file);
	uint64_t offset = file->out->written + file->out->buffer.size;

	if (commit(file, &before, chunk->bytes, chunk->size, err) < 0)
		return -1;
	index_add(&file->index, offset, chunk);
	return 0;
}

int ktr_file_end(struct ktr_file *file, struct error *err)
{
	if (file->ended)
		return 0;
	if (ktr_file_begin(file, err) < 0)
		return -1;
	const struct ktr_file before = *file;
	struct output *out = file->out;

	tell_new_facts(file);
	index_write(&file->index, &out->buffer, out->written + out->buffer.size, &file->header,
		    file->trace);
	if (commit(file, &before, NULL, 0, err) < 0)
		return -1;
	if (file->reserved_bytes)
		cut_at(file, out->written);
	file->ended = true;
	return 0;
}

uint64_t ktr_file_size_with(const struct ktr_file *file, size_t chunk_size)
{
	return file->out->written + chunk_size + 2 * file->header_bytes + TOTALS_BYTES +
	       (file->index.entries.count + 1) * ENTRY_BYTES_MAX;
}

/* Where a file system cannot reserve, the writes find out. */
int ktr_file_reserve(struct ktr_file *file, size_t chunk_size, struct error *err)
{
	uint64_t needed = ktr_file_size_with(file, chunk_size), written = file->out->written;

	if (needed <= file->reserved_bytes)
		return 0;
	needed += RESERVE_STEP_BYTES;
	if (fallocate(file->out->fd, FALLOC_FL_KEEP_SIZE, (off_t)written,
		      (off_t)(needed - written)) < 0 &&
	    (errno == ENOSPC || errno == EDQUOT))
		return error_errno(err, "cannot write %s", file->out->name);
	file->reserved_bytes = needed;
	return 0;
}

void ktr_file_free(struct ktr_file *file)
{
	index_free(&file->index);
}
