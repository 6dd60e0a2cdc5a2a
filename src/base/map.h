/*
 * A hash map from a pair of integers to an integer, usually an index into a vector. A zeroed map
 * is empty. Where one key is enough, pass 0 as the second.
 */
#pragma once

#include "base/language.h"

struct map_entry {
	uint64_t key, subkey, value;
	bool used;
};

struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

static inline size_t map_home(const struct map *map, uint64_t key, uint64_t subkey)
{
	uint64_t hash =
		(key ^ subkey * UINT64_C(0xc2b2ae3d27d4eb4f)) * UINT64_C(0x9e3779b97f4a7c15);

	hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	return (hash >> 32) & (map->capacity - 1);
}

/* The value's address, good until the map next changes; or NULL. */
static inline uint64_t *map_find(const struct map *map, uint64_t key, uint64_t subkey)
{
	if (!map->count)
		return NULL;
	for (size_t i = map_home(map, key, subkey);; i = (i + 1) & (map->capacity - 1)) {
		struct map_entry *entry = &map->entries[i];

		if (!entry->used)
			return NULL;
		if (entry->key == key && entry->subkey == subkey)
			return &entry->value;
	}
}

/* Like map_find, but adds the key with the value 0 if it is missing. */
uint64_t *map_at(struct map *map, uint64_t key, uint64_t subkey);
/* Returns whether the key was there. */
bool map_remove(struct map *map, uint64_t key, uint64_t subkey);
void map_clear(struct map *map);
void map_free(struct map *map);

/* Walks the entries in no order. The map must not gain or lose keys meanwhile. */
#define MAP_EACH(entry, map)                                                                       \
	for (struct map_entry *entry = (map)->entries;                                             \
	     (entry) && (entry) < (map)->entries + (map)->capacity; (entry)++)                     \
		if ((entry)->used)
