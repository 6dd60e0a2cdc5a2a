/*
 * Describes a large choice of functions by a few globs, for the places that take nothing else: an
 * fprobe, and the kernel's command line.
 */
#pragma once

#include "capture/ftrace/functions.h"

struct cover_limits {
	size_t globs;    /* at most so many */
	size_t smallest; /* each for at least so many functions */
	size_t unwanted; /* functions that they may match in all, although they are not wanted */
};

struct glob_cover {
	struct strings globs; /* no function matches two */
	VECTOR(struct kernel_function *) unwanted;
};

/* Covers as many as it can of the functions whose hook is `from`, and makes that HOOK_GLOB. */
struct glob_cover glob_cover_make(struct function_list *list, enum hook from,
				  struct cover_limits limits);
void glob_cover_free(struct glob_cover *cover);
