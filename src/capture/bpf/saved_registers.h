/* Reads the user registers that the kernel has saved for threads, without tracing them. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* NULL if this kernel or this user cannot. */
struct register_reader *register_reader_open(void);
void register_reader_close(struct register_reader *reader);
/* Appends SAVED_REGISTERS words for each thread of the process. */
void register_reader_read(struct register_reader *reader, pid_t pid, struct buffer *saved);
