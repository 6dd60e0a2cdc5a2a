/* Finds the names nearest to a misspelt one. */
#pragma once

#include "base/error.h"

struct suggestions {
	const char *wanted; /* set this, and zero the rest */
	struct {
		const char *name;
		unsigned distance;
	} best[4];
	size_t count;
};

/* Offers a candidate, which must outlive the suggestions. */
void suggest(struct suggestions *near, const char *name);
/* Appends " (did you mean a or b?)" to the error if anything came close. Returns -1. */
int suggestions_append(const struct suggestions *near, struct error *err);
