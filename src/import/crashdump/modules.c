/* The symbols and the BTF of the modules that were loaded. */
#include <bpf/btf.h>
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#include "import/crashdump/kernel.h"

#define MODULES_MAX 8192
#define MODULE_SYMBOLS_MAX (1 << 21) /* of all modules together */
#define MODULE_BTF_MAX (32 << 20)
#define MODULE_NAME_SIZE 64
#define SYMBOL_NAME_SIZE 256

static bool read_name(struct kernel_memory *memory, uint64_t module, char name[MODULE_NAME_SIZE])
{
	return kernel_string(memory, module + kernel_member(memory, "module.name").offset, name,
			     MODULE_NAME_SIZE);
}

/* Returns false if any is missing. */
static bool add_symbols(struct dead_kernel *kernel, const char *module, uint64_t tables,
			uint64_t count)
{
	struct kernel_memory *memory = kernel->memory;
	uint64_t entries = kernel_value(memory, tables, "mod_kallsyms.symtab");
	uint64_t names = kernel_value(memory, tables, "mod_kallsyms.strtab");
	uint64_t kinds = kernel_value(memory, tables, "mod_kallsyms.typetab");
	unsigned word = memory->abi.long_size;
	char name[SYMBOL_NAME_SIZE];

	/* The first entry is empty. In both sizes of entry, the address is the second word. */
	for (uint64_t i = 1; i < count; i++) {
		uint64_t entry = entries + i * (word == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
		struct symbol symbol = { .name = name, .module = module };
		uint64_t offset, kind;

		if (!kernel_uint(memory, entry, 4, &offset) ||
		    !kernel_uint(memory, entry + word, word, &symbol.address) ||
		    !kernel_uint(memory, kinds + i, 1, &kind) ||
		    !kernel_string(memory, names + offset, name, sizeof(name)))
			return false;
		symbol.kind = (char)kind;
		if (name[0] && name[0] != '$' && strncmp(name, ".L", 2) != 0)
			symbols_add(kernel->symbols, &symbol);
	}
	return count;
}

int modules_add_symbols(struct dead_kernel *kernel, struct error *err)
{
	AUTO_VALUE(addresses_free) struct addresses modules = { 0 };
	struct kernel_memory *memory = kernel->memory;
	uint64_t total = 0;
	size_t missing = 0;

	if (dead_kernel_list(kernel, AT_MODULES, "module.list", MODULES_MAX, "modules", &modules,
			     err) < 0)
		return -1;
	for (size_t i = 0; i < modules.count; i++) {
		uint64_t tables = kernel_value(memory, modules.items[i], "module.kallsyms");
		uint64_t count = (uint32_t)kernel_value(memory, tables, "mod_kallsyms.num_symtab");
		char name[MODULE_NAME_SIZE];

		read_name(memory, modules.items[i], name);
		total += count;
		if (total > MODULE_SYMBOLS_MAX)
			return error_set(err, "its modules claim over %d symbols",
					 MODULE_SYMBOLS_MAX);
		/* A module that is still being loaded has no tables yet. */
		missing += tables && !add_symbols(kernel, name, tables, count);
	}
	if (missing)
		trace_damaged(kernel->trace, "%s lacks the symbols of %zu modules: %s",
			      kernel->image->name, missing, kernel_image_excuse(kernel->image));
	return 0;
}

/* libbpf 1.1 takes a module's BTF only from a file. */
static struct btf *load_btf(struct dead_kernel *kernel, uint64_t address)
{
	uint64_t size = kernel_value(kernel->memory, address, "btf.data_size");
	uint64_t data = kernel_value(kernel->memory, address, "btf.data");
	struct error ignored;
	char path[32];

	if (!size || size > MODULE_BTF_MAX)
		return NULL;
	AUTO(free) void *bytes = memory_resize(NULL, size, 1);

	if (!kernel->memory->read(kernel->memory, data, bytes, size))
		return NULL;
	AUTO(input_close) struct input *file = input_from_memory(bytes, size, &ignored);

	if (!file)
		return NULL;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
	return btf__parse_raw_split(path, kernel->btf);
}

static struct btf *find_btf(struct dead_kernel *kernel, const char *module)
{
	AUTO_VALUE(addresses_free) struct addresses entries = { 0 };
	struct kernel_memory *memory = kernel->memory;
	char name[MODULE_NAME_SIZE];
	struct error ignored;

	kernel_list(memory, kernel->at[AT_MODULE_BTFS], kernel_member(memory, "btf_module.list"),
		    MODULES_MAX, &entries, &ignored);
	for (size_t i = 0; i < entries.count; i++)
		if (read_name(memory, kernel_value(memory, entries.items[i], "btf_module.module"),
			      name) &&
		    !strcmp(name, module))
			return load_btf(kernel,
					kernel_value(memory, entries.items[i], "btf_module.btf"));
	return NULL;
}

const struct btf *modules_btf(struct dead_kernel *kernel, const char *module)
{
	for (size_t i = 0; i < kernel->module_btfs.count; i++)
		if (!strcmp(kernel->module_btfs.items[i].module, module))
			return kernel->module_btfs.items[i].btf;
	struct btf *btf = find_btf(kernel, module);

	*VECTOR_ADD(kernel->module_btfs) = (struct module_btf){ memory_copy_string(module), btf };
	return btf;
}
