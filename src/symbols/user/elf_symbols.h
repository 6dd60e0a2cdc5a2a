/* The functions that ELF files name, by address. */
#pragma once

#include "base/vector.h"
#include "symbols/user/elf_file.h"

struct elf_symbol {
	uint64_t address, size;
	const char *name; /* it lives as long as its Elf */
};

/* A zeroed one is empty. */
struct elf_symbols {
	VECTOR(struct elf_symbol) all;
};

/* Adds a file's .symtab and .dynsym. */
void elf_symbols_add(struct elf_symbols *symbols, Elf *elf);
/* The function that covers the address, by the plainest of its names; or NULL. */
const char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t address);
void elf_symbols_free(struct elf_symbols *symbols);
