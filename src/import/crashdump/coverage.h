/*
 * What a dump file really holds. libkdumpfile gives zeros, and no error, for what lies past the end
 * of a file or just beside an ELF segment, and zeros would pass for an empty page of records.
 */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

#define KDUMP_MAGIC "KDUMP   "

struct physical_range {
	uint64_t start, end;
};

struct coverage {
	bool cut;
	VECTOR(struct physical_range) ranges; /* of a 64-bit ELF file, by address; else none */
};

bool is_elf_core(struct cursor head);

void coverage_read(struct coverage *coverage, int fd);
/* True also if that is not known. */
bool coverage_holds(const struct coverage *coverage, uint64_t address, size_t size);
