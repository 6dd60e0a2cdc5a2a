/*
 * A persistent ring buffer outlives a reboot. Its records then hold the addresses of the boot
 * before, while the file's symbols and strings are those of the boot that extracted them.
 */
#pragma once

#include "base/buffer.h"
#include "symbols/symbols.h"

/* `info` is the text of the instance's last_boot_info, and `modules` that of /proc/modules. */
struct last_boot {
	struct cursor info, modules;
	struct symbols *now;
};

/* What to add to an address of the kernel itself. False if that cannot be told. */
bool last_boot_kernel_shift(const struct last_boot *boot, uint64_t *shift);
/* Adds the symbols where they were then, and leaves out those whose place is not known. */
void last_boot_move_symbols(const struct last_boot *boot, struct symbols *then);
/* Rewrites the text of printk_formats. */
void last_boot_move_strings(const struct last_boot *boot, struct cursor text, struct buffer *moved);
