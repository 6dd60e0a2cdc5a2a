/* The names of a rotated recording's files: PATH.000001 and so on. */
#pragma once

#include "base/vector.h"

struct part_numbers {
	VECTOR(uint64_t) all;
};

/* The caller frees it. */
char *part_path(const char *path, uint64_t number);
/* The number in a part's name, which may go on with ".gz" or the like; or 0 for another file. */
uint64_t part_number(const char *name);
/* Whether two parts have the same name but for their numbers and folders. */
bool parts_are_of_one_series(const char *name, const char *other);
/* The parts of `path` that exist, in order. */
struct part_numbers parts_on_disk(const char *path);
void part_numbers_free(struct part_numbers *numbers);
