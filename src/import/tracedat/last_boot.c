/* Works out how far the kernel and each module have moved since the last boot. */
#include "import/tracedat/last_boot.h"

#include <inttypes.h>

#include "base/scan.h"

/* Lines of "ADDRESS\t[kernel]" and "ADDRESS\tMODULE". */
static bool address_then(struct cursor info, const char *name, uint64_t *address)
{
	for (struct cursor line; scan_line(&info, &line);)
		if (scan_hex(&line, address) && scan_blanks(&line) && scan_equals(line, name))
			return true;
	return false;
}

/* Lines of "NAME SIZE USERS DEPENDENTS STATE 0xADDRESS". */
static bool module_address_now(struct cursor modules, const char *name, uint64_t *address)
{
	for (struct cursor line; scan_line(&modules, &line);)
		if (scan_equals(scan_word(&line), name) && scan_past(&line, " 0x"))
			return scan_hex(&line, address) && *address;
	return false;
}

bool last_boot_kernel_shift(const struct last_boot *boot, uint64_t *shift)
{
	struct cursor info = boot->info;
	uint64_t then;
	int64_t delta;

	/* Linux 6.12 to 6.14 give the distance itself. */
	if (scan_text(&info, "text delta:") && scan_blanks(&info) && scan_int(&info, &delta)) {
		*shift = 0 - (uint64_t)delta;
		return true;
	}
	const struct symbol *start = symbols_find_name(boot->now, "_text");

	if (!start || !address_then(boot->info, "[kernel]", &then))
		return false;
	*shift = then - start->address;
	return true;
}

static bool module_shift(const struct last_boot *boot, const char *name, uint64_t *shift)
{
	uint64_t then, now;

	if (!address_then(boot->info, name, &then) ||
	    !module_address_now(boot->modules, name, &now))
		return false;
	*shift = then - now;
	return true;
}

void last_boot_move_symbols(const struct last_boot *boot, struct symbols *then)
{
	uint64_t kernel = 0, module = 0;
	bool has_kernel = last_boot_kernel_shift(boot, &kernel), has_module = false;
	const char *module_name = "";
	size_t count;
	const struct symbol *all = symbols_all(boot->now, &count);

	for (size_t i = 0; i < count; i++) {
		struct symbol symbol = all[i];

		if (symbol.module && strcmp(symbol.module, module_name) != 0) {
			module_name = symbol.module;
			has_module = module_shift(boot, module_name, &module);
		}
		symbol.address += symbol.module ? module : kernel;
		if (symbol.module ? has_module : has_kernel)
			symbols_add(then, &symbol);
	}
}

void last_boot_move_strings(const struct last_boot *boot, struct cursor text, struct buffer *moved)
{
	uint64_t shift, address;

	if (!last_boot_kernel_shift(boot, &shift))
		return;
	for (struct cursor line; scan_line(&text, &line);) {
		if (!scan_hex(&line, &address))
			continue;
		buffer_printf(moved, "0x%" PRIx64, address + shift);
		buffer_add(moved, line.at, cursor_left(&line));
		buffer_add_char(moved, '\n');
	}
}
