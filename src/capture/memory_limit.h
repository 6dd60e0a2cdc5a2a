/* How much memory the recorder can have. The kernel charges BPF's buffers to its cgroup too. */
#pragma once

#include <stdint.h>

/* The machine's memory, or the lowest limit of this process's cgroup and those above it. */
uint64_t memory_limit_bytes(void);
