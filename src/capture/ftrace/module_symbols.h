/*
 * Symbols of modules that are gone. The kernel forgets them and gives their addresses to the next
 * module, so that old records would get no names, or wrong ones.
 */
#pragma once

#include "base/buffer.h"
#include "symbols/symbols.h"

/* Appends the modules' symbols in the form of /proc/kallsyms. */
void module_symbols_write(struct symbols *symbols, struct buffer *text);
/*
 * Adds to `symbols` the modules of `others` that lie clear of its own, and the kernel itself if it
 * lacks that. Addresses well past a module's last function then get the name "?".
 */
void module_symbols_merge(struct symbols *symbols, struct symbols *others);
