/* Open addressing with linear probing; removal shifts entries back, so nothing accumulates. */
#include "base/map.h"

#include <string.h>

#include "base/memory.h"

static uint64_t *add_entry(struct map *map, struct map_entry entry)
{
	uint64_t hash = map_hash(entry.key, entry.subkey);
	size_t i = map_home(map, hash);

	while (map->tags[i])
		i = (i + 1) & (map->capacity - 1);
	map->tags[i] = map_tag(hash);
	map->entries[i] = entry;
	return &map->entries[i].value;
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = MAX(16, old.capacity * 2);
	map->entries = memory_for_table(map->capacity, sizeof(*map->entries) + sizeof(*map->tags));
	map->tags = memset(map->entries + map->capacity, 0, map->capacity);
	MAP_EACH(entry, &old)
		add_entry(map, *entry);
	free(old.entries);
}

uint64_t *map_at(struct map *map, uint64_t key, uint64_t subkey)
{
	uint64_t *value = map_find(map, key, subkey);

	if (value)
		return value;
	if (map->count * 4 >= map->capacity * 3)
		grow(map);
	map->count++;
	return add_entry(map, (struct map_entry){ key, subkey });
}

bool map_remove(struct map *map, uint64_t key, uint64_t subkey)
{
	uint64_t *value = map_find(map, key, subkey);

	if (!value)
		return false;
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(CONTAINER_OF(value, struct map_entry, value) - map->entries);

	for (size_t i = (hole + 1) & mask; map->tags[i]; i = (i + 1) & mask) {
		size_t home = map_home(map, map_hash(map->entries[i].key, map->entries[i].subkey));

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->entries[hole] = map->entries[i];
			map->tags[hole] = map->tags[i];
			hole = i;
		}
	}
	map->tags[hole] = 0;
	map->count--;
	return true;
}

void map_clear(struct map *map)
{
	if (map->count)
		memset(map->tags, 0, map->capacity);
	map->count = 0;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}
