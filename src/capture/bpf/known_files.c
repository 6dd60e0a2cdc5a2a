/* A file stays known for as long as it is used: each note moves it to the young generation. */
#include "capture/bpf/known_files.h"

#define GENERATION_FILES 32768

static void generation_free(struct file_generation *generation)
{
	map_free(&generation->by_id);
	VECTOR_FREE(generation->files);
}

void known_files_free(struct known_files *known)
{
	generation_free(&known->young);
	generation_free(&known->old);
}

static void generation_keep(const struct file_generation *generation, struct trace *trace)
{
	for (size_t i = 0; i < generation->files.count; i++)
		trace_keep_name(trace, generation->files.items[i].path);
}

void known_files_keep(const struct known_files *known, struct trace *trace)
{
	generation_keep(&known->young, trace);
	generation_keep(&known->old, trace);
}

static struct known_file *generation_find(const struct file_generation *generation, uint64_t id)
{
	const uint64_t *index = map_find(&generation->by_id, id, 0);

	return index ? &generation->files.items[*index - 1] : NULL;
}

static void generation_add(struct file_generation *generation, uint64_t id, struct known_file file)
{
	*VECTOR_ADD(generation->files) = file;
	*map_at(&generation->by_id, id, 0) = generation->files.count;
}

static void age(struct known_files *known)
{
	struct file_generation oldest = known->old;

	known->old = known->young;
	MAP_EACH(entry, known->pinned) {
		const struct known_file *file = generation_find(&oldest, entry->key);

		if (file && !generation_find(&known->old, entry->key))
			generation_add(&known->old, entry->key, *file);
	}
	map_clear(&oldest.by_id);
	oldest.files.count = 0;
	known->young = oldest;
}

void known_files_note(struct known_files *known, uint64_t file_id, struct known_file file)
{
	struct known_file *young = generation_find(&known->young, file_id);
	const struct known_file *before = young ? young : generation_find(&known->old, file_id);

	if (before && file.source == PATH_OF_INODE && before->source != PATH_OF_INODE)
		file = *before;
	if (young) {
		*young = file;
		return;
	}
	if (known->young.files.count >= GENERATION_FILES)
		age(known);
	generation_add(&known->young, file_id, file);
}

const struct known_file *known_files_find(const struct known_files *known, uint64_t file_id)
{
	const struct known_file *file = generation_find(&known->young, file_id);

	return file ? file : generation_find(&known->old, file_id);
}
