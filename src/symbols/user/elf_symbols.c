/* Sorts symbols, and searches them. */
#include "symbols/user/elf_symbols.h"

#include <limits.h>

#include "base/search.h"

/* Among the names of one address, "read" goes after "__libc_read", and so is found first. */
static int by_address(const void *a, const void *b)
{
	const struct elf_symbol *left = a, *right = b;

	if (left->address != right->address)
		return COMPARE(left->address, right->address);
	size_t left_marks = strspn(left->name, "_"), right_marks = strspn(right->name, "_");
	size_t left_length = strcspn(left->name, "@"), right_length = strcspn(right->name, "@");

	if (left_marks != right_marks)
		return COMPARE(right_marks, left_marks);
	if (left_length != right_length)
		return COMPARE(right_length, left_length);
	return strcmp(right->name, left->name);
}

static void add_table(struct elf_symbols *symbols, Elf *elf, const char *table)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_section(elf, table, &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Sym symbol;

	for (int i = 0; i < INT_MAX && gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);

		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || !symbol.st_size ||
		    symbol.st_shndx == SHN_UNDEF)
			continue;
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

		if (name && *name)
			*VECTOR_ADD(symbols->all) =
				(struct elf_symbol){ symbol.st_value, symbol.st_size, name };
	}
}

void elf_symbols_add(struct elf_symbols *symbols, Elf *elf)
{
	size_t before = symbols->all.count;

	add_table(symbols, elf, ".symtab");
	add_table(symbols, elf, ".dynsym");
	if (symbols->all.count > before)
		VECTOR_SORT(symbols->all, by_address);
}

const char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t address)
{
	const struct elf_symbol *all = symbols->all.items;
	size_t begun = COUNT_WHILE(symbols->all.count, i, all[i].address <= address);
	const struct elf_symbol *last = begun ? &all[begun - 1] : NULL;

	return last && address - last->address < last->size ? last->name : NULL;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	VECTOR_FREE(symbols->all);
}
