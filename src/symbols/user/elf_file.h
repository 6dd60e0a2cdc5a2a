/*
 * One reader's view of an ELF file. The file is read and never mapped, since its owner may cut it
 * short at any time. Each function takes a NULL Elf as an empty file.
 */
#pragma once

#include <gelf.h>

#include "base/cursor.h"

/* A zeroed one is empty. */
struct elf_file {
	Elf *elf;
	void *image; /* what it was read from, if that is memory */
};

/* The descriptor stays the caller's, and must outlive the result. */
struct elf_file elf_file_read(int fd);
/* Takes the memory over. */
struct elf_file elf_file_take(void *image, size_t size);
/* The vDSO, which is the same in every process. */
struct elf_file elf_file_vdso(void);
void elf_file_close(struct elf_file *file);

/* NULL if there is none with content. */
Elf_Scn *elf_section(Elf *elf, const char *name, GElf_Shdr *header);
struct cursor elf_section_bytes(Elf *elf, const char *name);
/* In hexadecimal, or NULL. The caller frees it. */
char *elf_build_id(Elf *elf);
/* The address that the file's own tables use for the code at this offset. */
bool elf_code_address(Elf *elf, uint64_t offset, uint64_t *address);
