/*
 * A hash map from a pair of integers to an integer, usually an index into a vector. A zeroed map
 * is empty. Where one key is enough, pass 0 as the second.
 */
#pragma once

#include "base/language.h"

struct map_entry {
	uint64_t key, subkey, value;
};

struct map {
	struct map_entry *entries;
	/* For each entry 0 if it is free, else a part of its hash. Most misses read nothing else.
	 */
	uint8_t *tags;
	size_t count, capacity;
};

static inline uint64_t map_hash(uint64_t key, uint64_t subkey)
{
	uint64_t hash =
		(key ^ subkey * UINT64_C(0xc2b2ae3d27d4eb4f)) * UINT64_C(0x9e3779b97f4a7c15);

	return (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline size_t map_home(const struct map *map, uint64_t hash)
{
	return (hash >> 32) & (map->capacity - 1);
}

static inline uint8_t map_tag(uint64_t hash)
{
	return (uint8_t)(hash >> 25 | 0x80);
}

/* The value's address, good until the map next changes; or NULL. */
static inline uint64_t *map_find(const struct map *map, uint64_t key, uint64_t subkey)
{
	uint64_t hash = map_hash(key, subkey);

	if (!map->count)
		return NULL;
	for (size_t i = map_home(map, hash); map->tags[i]; i = (i + 1) & (map->capacity - 1)) {
		struct map_entry *entry = &map->entries[i];

		if (map->tags[i] == map_tag(hash) && entry->key == key && entry->subkey == subkey)
			return &entry->value;
	}
	return NULL;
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
		if ((map)->tags[(entry) - (map)->entries])
