/* Writes the chunks of one file. */
#include "store/file.h"

#include "store/chunk.h"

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

int ktr_file_begin(struct ktr_file *file, struct error *err)
{
	if (file->begun)
		return 0;
	size_t start = chunk_begin(&file->out->buffer, CHUNK_HEADER);

	header_write(&file->out->buffer, &file->header, file->trace);
	chunk_end(&file->out->buffer, start);
	file->begun = true;
	file->facts_version = file->trace->facts_version;
	announce_types(file);
	return output_flush(file->out, err);
}

int ktr_file_add(struct ktr_file *file, const struct encoded *chunk, struct error *err)
{
	struct buffer *out = &file->out->buffer;

	if (ktr_file_begin(file, err) < 0)
		return -1;
	if (file->facts_version != file->trace->facts_version) {
		size_t start = chunk_begin(out, CHUNK_FACTS);

		facts_write(out, file->trace);
		chunk_end(out, start);
		file->facts_version = file->trace->facts_version;
	}
	announce_types(file);
	index_add(&file->index, file->out->written + out->size, chunk);
	return output_write(file->out, chunk->bytes, chunk->size, err);
}

int ktr_file_end(struct ktr_file *file, struct error *err)
{
	if (ktr_file_begin(file, err) < 0)
		return -1;
	index_write(&file->index, &file->out->buffer, file->out->written, &file->header,
		    file->trace);
	return output_flush(file->out, err);
}

void ktr_file_free(struct ktr_file *file)
{
	index_free(&file->index);
}
