/* The running kernel's BTF, and its modules'. */
#pragma once

#include "base/language.h"

struct btf;

/* NULL if the kernel has none. */
struct kernel_types *kernel_types_load(void);
void kernel_types_free(struct kernel_types *types);
DEFINE_AUTO(kernel_types_free, struct kernel_types)

/*
 * A module's, or the kernel's own for NULL. Gives NULL if there is none, or if `owner` is NULL.
 * That is a struct kernel_types, untyped so that this can serve as a callback.
 */
const struct btf *kernel_types_of(void *owner, const char *module);
