/* Reads a module's tables, and keeps what they say about each address. */
#include "symbols/user/module.h"

#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

struct file_version file_version_of(const struct stat *status)
{
	uint64_t seconds = (uint64_t)status->st_mtim.tv_sec;

	return (struct file_version){ status->st_ino, (uint64_t)status->st_size,
				      (int64_t)(seconds * NS_PER_S + status->st_mtim.tv_nsec) };
}

struct module *module_create(const char *path, int fd, const pid_t pids[FILE_OWNERS])
{
	struct module *module = NEW(struct module);

	module->path = memory_copy_string(path);
	module->fd = fd;
	module->origin.path = module->path;
	memcpy(module->origin.pids, pids, sizeof(module->origin.pids));
	return module;
}

static void unload(struct module *module)
{
	if (module->cfi)
		libdw.dwarf_cfi_end(TAKE(module->cfi));
	if (module->debug_frames)
		libdw.dwarf_end(TAKE(module->debug_frames));
	module->go = (struct go_table){ 0 };
	elf_file_close(&module->file);
	free(TAKE(module->build_id));
}

void module_destroy(struct module *module)
{
	MAP_EACH(entry, &module->sites) {
		struct code_site *site = (void *)(uintptr_t)entry->value;

		code_name_list_free(&site->names);
		free(site->rule);
		free(site);
	}
	map_free(&module->sites);
	if (module->names)
		code_names_close(module->names);
	unload(module);
	if (module->fd >= 0)
		close(module->fd);
	free(module->path);
	free(module);
}

static struct elf_file read_file(const struct module *module)
{
	return module->is_vdso ? elf_file_vdso() : elf_file_read(module->fd);
}

/* Once its processes have ended, a file can be rewritten in place. Ask this after reading. */
static bool was_rewritten(const struct module *module)
{
	struct stat status;

	if (!module->version.size || fstat(module->fd, &status) < 0)
		return false;
	struct file_version now = file_version_of(&status);

	return now.size != module->version.size || now.modified_ns != module->version.modified_ns;
}

/* The registers of a 32-bit program have other numbers and sizes. */
static bool is_native(const struct module *module)
{
	return gelf_getclass(module->file.elf) == ELFCLASS64;
}

static void load(struct module *module)
{
	GElf_Shdr header;

	module->loaded = true;
	module->file = read_file(module);
	module->build_id = elf_build_id(module->file.elf);
	/* libelf would otherwise read the segments only when an address is first asked for. */
	gelf_getphdr(module->file.elf, 0, &(GElf_Phdr){ 0 });
	if (!is_native(module))
		return;
	module->go = go_table_find(module->file.elf);
	module->cfi = libdw.dwarf_getcfi_elf(module->file.elf);
	if (!module->go.count && elf_section(module->file.elf, ".debug_frame", &header))
		module->debug_frames = libdw.dwarf_begin_elf(module->file.elf, DWARF_C_READ, NULL);
}

static struct unwind_rule *rule_from_dwarf(const struct module *module, uint64_t address)
{
	struct unwind_rule *rule = unwind_rule_from_cfi(module->cfi, address);

	if (rule || !module->debug_frames)
		return rule;
	return unwind_rule_from_cfi(libdw.dwarf_getcfi(module->debug_frames), address);
}

static void find_rule(const struct module *module, struct code_site *site)
{
	struct go_place place;

	if (go_table_look_up(&module->go, site->address, &place)) {
		site->rule = unwind_rule_from_go(&place);
		return;
	}
	site->may_guess = is_native(module);
	site->rule = rule_from_dwarf(module, site->address);
	/* The C library ends its rules just before the calls that do not simply return. */
	if (!site->rule && !site->is_return_address)
		site->rule = rule_from_dwarf(module, site->address - SYSCALL_INSTRUCTION_BYTES - 1);
}

struct code_site *module_site(struct module *module, uint64_t offset, bool is_return_address)
{
	const uint64_t *known = map_find(&module->sites, offset, is_return_address);

	if (LIKELY(known))
		return (void *)(uintptr_t)*known;
	struct code_site *site = NEW(struct code_site);

	*site = (struct code_site){ module, offset, .is_return_address = is_return_address };
	*map_at(&module->sites, offset, is_return_address) = (uintptr_t)site;
	if (!module->loaded) {
		load(module);
		if (was_rewritten(module))
			unload(module);
	}
	/* After a call that never returns, the next byte is another function's. */
	if (elf_code_address(module->file.elf, offset - is_return_address, &site->address))
		find_rule(module, site);
	return site;
}

static void open_names(struct module *module)
{
	module->names = code_names_open(read_file(module), &module->origin, &module->go);
	if (!was_rewritten(module))
		return;
	code_names_close(module->names);
	module->names = code_names_open((struct elf_file){ 0 }, &module->origin, &module->go);
}

void module_name_site(struct code_site *site)
{
	struct module *module = site->module;

	if (!site->address)
		return;
	if (!module->names)
		open_names(module);
	site->names = code_names_find(module->names, site->address);
}
