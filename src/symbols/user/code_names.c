/* Gathers a file's sources of names. Nothing is ever fetched from a server. */
#include "symbols/user/code_names.h"

#include <unistd.h>

#include "symbols/user/demangle.h"
#include "symbols/user/elf_symbols.h"
#include "symbols/user/process_files.h"
#include "symbols/user/source_lines.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define UNPACKED_BYTES_MIN (1 << 20)
#define UNPACKED_BYTES_MAX (256 << 20)

struct code_names {
	struct elf_file own, debug, mini;
	int debug_fd;
	const struct go_table *go;
	struct elf_symbols symbols;
	struct source_lines lines;
};

/* Only the build id proves that a debug file is this program's, and not an earlier version's. */
static bool try_debug_file(struct code_names *names, pid_t pid, const char *path,
			   const char *build_id)
{
	struct stat status;
	int fd = open_in_root(pid, path, &status);
	struct elf_file file = elf_file_read(fd);
	AUTO(free) char *its_id = elf_build_id(file.elf);

	if (its_id && !strcmp(its_id, build_id)) {
		names->debug = file;
		names->debug_fd = fd;
		return true;
	}
	elf_file_close(&file);
	if (fd >= 0)
		close(fd);
	return false;
}

/* Takes the path over. */
static void try_in_each_root(struct code_names *names, const struct file_origin *origin,
			     const char *build_id, char *path)
{
	for (size_t i = 0; i < FILE_OWNERS && !names->debug.elf; i++)
		if (origin->pids[i])
			try_debug_file(names, origin->pids[i], path, build_id);
	if (!names->debug.elf)
		try_debug_file(names, 0, path, build_id);
	free(path);
}

static void find_debug_file(struct code_names *names, const struct file_origin *origin)
{
	AUTO(free) char *id = elf_build_id(names->own.elf);
	const char *path = origin->path, *slash = strrchr(path, '/');
	GElf_Word checksum;

	if (!id)
		return;
	try_in_each_root(names, origin, id,
			 memory_format(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2));
	const char *link = libdw.dwelf_elf_gnu_debuglink(names->own.elf, &checksum);

	if (!link || !slash)
		return;
	int folder = (int)(slash - path);

	try_in_each_root(names, origin, id, memory_format("%.*s/.debug/%s", folder, path, link));
	try_in_each_root(names, origin, id,
			 memory_format(DEBUG_FOLDER "%.*s/%s", folder, path, link));
	try_in_each_root(names, origin, id, memory_format("%.*s/%s", folder, path, link));
}

/* MiniDebugInfo is a whole ELF file with only symbols, packed with xz into a section. */
static struct elf_file unpack_mini_debug_info(Elf *elf)
{
	struct cursor packed = elf_section_bytes(elf, ".gnu_debugdata");
	lzma_ret result = LZMA_BUF_ERROR;

	for (size_t room = UNPACKED_BYTES_MIN;
	     cursor_left(&packed) && result == LZMA_BUF_ERROR && room <= UNPACKED_BYTES_MAX;
	     room *= 4) {
		uint8_t *image = memory_resize(NULL, room, 1);
		uint64_t memory_limit = UNPACKED_BYTES_MAX;
		size_t taken = 0, size = 0;

		result =
			liblzma.lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.at, &taken,
							  cursor_left(&packed), image, &size, room);
		if (result == LZMA_OK)
			return elf_file_take(image, size);
		free(image);
	}
	return (struct elf_file){ 0 };
}

struct code_names *code_names_open(struct elf_file file, const struct file_origin *origin,
				   const struct go_table *go)
{
	struct code_names *names = NEW(struct code_names);

	*names = (struct code_names){ .own = file, .debug_fd = -1, .go = go };
	if (!source_lines_open(&names->lines, file.elf)) {
		find_debug_file(names, origin);
		source_lines_open(&names->lines, names->debug.elf);
	}
	names->mini = unpack_mini_debug_info(file.elf);
	elf_symbols_add(&names->symbols, file.elf);
	elf_symbols_add(&names->symbols, names->debug.elf);
	elf_symbols_add(&names->symbols, names->mini.elf);
	return names;
}

void code_names_close(struct code_names *names)
{
	source_lines_close(&names->lines);
	elf_symbols_free(&names->symbols);
	elf_file_close(&names->own);
	elf_file_close(&names->debug);
	elf_file_close(&names->mini);
	if (names->debug_fd >= 0)
		close(names->debug_fd);
	free(names);
}

struct code_name_list code_names_find(const struct code_names *names, uint64_t address)
{
	struct source_place places[INLINE_DEPTH_MAX] = { 0 };
	size_t count = source_lines_find(&names->lines, address, places);
	const char *symbol = elf_symbols_find(&names->symbols, address);
	struct code_name_list list = { 0 };
	struct go_place go;
	bool is_go = go_table_look_up(names->go, address, &go);

	if (is_go)
		symbol = go.function;
	if (is_go && !count)
		places[0] = (struct source_place){ NULL, go.file, go.line };
	if (symbol) {
		count = MAX(count, 1);
		places[count - 1].symbol = symbol;
	}
	for (size_t i = 0; i < count; i++) {
		struct code_name *name = VECTOR_ADD(list);

		if (places[i].symbol)
			name->function = (is_go ? memory_copy_string : demangled)(places[i].symbol);
		if (places[i].file)
			name->file = memory_copy_string(places[i].file);
		name->line = places[i].line;
	}
	return list;
}

void code_name_list_free(struct code_name_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->items[i].function);
		free(list->items[i].file);
	}
	VECTOR_FREE(*list);
}
