/* What debug information says of an address: its line, and the calls that were inlined there. */
#pragma once

#include "base/vector.h"
#include "symbols/user/libdw.h"

#define INLINE_DEPTH_MAX 32

/* The texts live as long as the Elf, and each may be NULL. */
struct source_place {
	const char *symbol, *file;
	uint32_t line;
};

struct unit_range {
	uint64_t start, end;
	Dwarf_Die unit;
};

/* A zeroed one is empty. */
struct source_lines {
	Dwarf *dwarf;
	VECTOR(struct unit_range) ranges;
};

/* Returns false if the file has no debug information. */
bool source_lines_open(struct source_lines *lines, Elf *elf);
void source_lines_close(struct source_lines *lines);
/*
 * Fills in up to INLINE_DEPTH_MAX places, the innermost first, and returns how many. The last is
 * in the function that really has the code.
 */
size_t source_lines_find(const struct source_lines *lines, uint64_t address,
			 struct source_place *places);
