/* A growable array of any type. A zeroed one is empty; new elements are zeroed. */
#pragma once

#include "base/memory.h"

#define VECTOR(type)                                                                               \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

void *vector_extend(void *items, size_t *count, size_t *capacity, size_t wanted, size_t size);

/* The address of element `index`, growing the vector to hold it. Other addresses may move. */
#define VECTOR_AT(vector, index)                                                                   \
	({                                                                                         \
		__typeof__(vector) *vector_ = &(vector);                                           \
		size_t index_ = (index);                                                           \
		if (UNLIKELY(index_ >= vector_->count))                                            \
			vector_->items =                                                           \
				vector_extend(vector_->items, &vector_->count, &vector_->capacity, \
					      index_ + 1, sizeof(*vector_->items));                \
		&vector_->items[index_];                                                           \
	})

/* The address of a new last element. */
#define VECTOR_ADD(vector) VECTOR_AT(vector, (vector).count)
#define VECTOR_SORT(vector, compare)                                                               \
	((vector).count ? qsort((vector).items, (vector).count, sizeof(*(vector).items), compare)  \
			: (void)0)
#define VECTOR_FREE(vector)                                                                        \
	(free((vector).items), (vector).items = NULL, (vector).count = (vector).capacity = 0)

/* Words that someone else owns, such as a command line's. */
struct words {
	const char **items;
	size_t count, capacity;
};

static inline void words_free(struct words *words)
{
	VECTOR_FREE(*words);
}
