/* The names of the flags and commands that system calls take. */
#pragma once

#include "arch/arch.h"
#include "base/buffer.h"
#include "event/calls/types.h"

static inline bool arg_has_names(enum arg_type type)
{
	return type >= ARG_ACCESS;
}

/* As in "O_RDWR|O_CREAT". What has no name is in hexadecimal. `arch` may be NULL. */
void constant_add(struct buffer *out, const struct arch *arch, enum arg_type type, uint32_t value);
