/* Grows vectors. */
#include "base/vector.h"

#include <string.h>

void *vector_extend(void *items, size_t *count, size_t *capacity, size_t wanted, size_t size)
{
	if (wanted > *capacity) {
		*capacity = MAX(wanted, *capacity + *capacity / 2 + 4);
		items = memory_resize(items, *capacity, size);
	}
	memset((char *)items + *count * size, 0, (wanted - *count) * size);
	*count = wanted;
	return items;
}
