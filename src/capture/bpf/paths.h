/* The recorder's copy of the paths that each ring has carried. See programs/path.h. */
#pragma once

#include "base/buffer.h"
#include "capture/bpf/record.h"
#include "event/trace.h"

/* The path before is kept too: an interrupt may take the slot between a look and its use. */
struct sent_path {
	uint64_t key, key_before;
	string_id path, path_before;
};

struct paths {
	struct trace *trace;
	struct sent_path *slots; /* PATH_SLOTS for each ring */
	size_t slot_count;
	struct buffer text;
};

void paths_init(struct paths *paths, struct trace *trace, unsigned ring_count);
void paths_free(struct paths *paths);
void paths_keep(const struct paths *paths);

/* The path of these names, which are as in a RECORD_PATH. */
string_id paths_join(struct paths *paths, const char *names, size_t bytes, uint64_t flags);
void paths_add(struct paths *paths, unsigned ring, const struct path_record *record);

/* STRING_EMPTY if there is none. */
static inline string_id paths_find(const struct paths *paths, unsigned ring, uint64_t key)
{
	const struct sent_path *slot = &paths->slots[(size_t)ring * PATH_SLOTS + path_slot(key)];

	if (slot->key == key)
		return slot->path;
	return slot->key_before == key ? slot->path_before : STRING_EMPTY;
}

/* Makes a name absolute, without looking at any file. It has at most `size` bytes. */
string_id paths_resolve(struct paths *paths, unsigned ring, const struct given_name *name,
			size_t size);
