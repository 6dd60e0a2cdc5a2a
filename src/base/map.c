/* Open addressing with linear probing; removal shifts entries back, so nothing accumulates. */
#include "base/map.h"

#include <string.h>

#include "base/memory.h"

static struct map_entry *free_entry(const struct map *map, uint64_t key, uint64_t subkey)
{
	size_t i = map_home(map, key, subkey);

	while (map->entries[i].used)
		i = (i + 1) & (map->capacity - 1);
	return &map->entries[i];
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = MAX(16, old.capacity * 2);
	map->entries = NEW_ARRAY(struct map_entry, map->capacity);
	MAP_EACH(entry, &old)
		*free_entry(map, entry->key, entry->subkey) = *entry;
	free(old.entries);
}

uint64_t *map_at(struct map *map, uint64_t key, uint64_t subkey)
{
	uint64_t *value = map_find(map, key, subkey);

	if (value)
		return value;
	if (map->count * 8 >= map->capacity * 5)
		grow(map);
	struct map_entry *entry = free_entry(map, key, subkey);

	*entry = (struct map_entry){ .key = key, .subkey = subkey, .used = true };
	map->count++;
	return &entry->value;
}

bool map_remove(struct map *map, uint64_t key, uint64_t subkey)
{
	uint64_t *value = map_find(map, key, subkey);

	if (!value)
		return false;
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(CONTAINER_OF(value, struct map_entry, value) - map->entries);

	for (size_t i = (hole + 1) & mask; map->entries[i].used; i = (i + 1) & mask) {
		size_t home = map_home(map, map->entries[i].key, map->entries[i].subkey);

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole].used = false;
	map->count--;
	return true;
}

void map_clear(struct map *map)
{
	if (map->count)
		memset(map->entries, 0, map->capacity * sizeof(*map->entries));
	map->count = 0;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}
