/* A struct map whose values are pointers. */
#pragma once

#include "base/map.h"

static inline void *pointer_in(uint64_t value)
{
	return (void *)(uintptr_t)value; /* NOLINT(performance-no-int-to-ptr) */
}

/* NULL if the key is missing. */
static inline void *pointer_find(const struct map *map, uint64_t key, uint64_t subkey)
{
	const uint64_t *value = map_find(map, key, subkey);

	return value ? pointer_in(*value) : NULL;
}

static inline void pointer_put(struct map *map, uint64_t key, uint64_t subkey, const void *pointer)
{
	*map_at(map, key, subkey) = (uintptr_t)pointer;
}

/* Removes the key, unless it has come to mean something else. */
static inline void pointer_remove(struct map *map, uint64_t key, uint64_t subkey,
				  const void *pointer)
{
	if (pointer_find(map, key, subkey) == pointer)
		map_remove(map, key, subkey);
}
