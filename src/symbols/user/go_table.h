/*
 * The table by which Go's runtime unwinds and names its own stacks, as Go 1.18 and later write it.
 * It survives stripping, and is all that most Go programs have.
 */
#pragma once

#include "symbols/user/elf_file.h"

/* It points into the Elf's memory, and any thread may read it. A zeroed one is empty. */
struct go_table {
	struct cursor names, units, files, values, functions;
	uint64_t count, text_start;
	unsigned instruction_unit;
	bool has_start_lines;
};

/* What the table says of one address. */
struct go_place {
	const char *function;
	const char *file; /* NULL if unknown, or if the code there was inlined from elsewhere */
	uint32_t line;
	int64_t frame_bytes; /* how far the function has moved the stack pointer; -1 if unknown */
	bool outermost;
};

struct go_table go_table_find(Elf *elf);
bool go_table_look_up(const struct go_table *table, uint64_t address, struct go_place *place);
