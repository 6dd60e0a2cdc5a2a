/*
 * Takes any bytes as a program that a traced process has mapped: finds its unwinding rules, applies
 * them to a stack of the same bytes, and looks its names up. They are also read as a perf map.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "symbols/user/demangle.h"
#include "symbols/user/module.h"
#include "symbols/user/perf_map.h"

#define SITES 64
#define STACK_START 0x7000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_module(const uint8_t *data, size_t size)
{
	const struct stack_copy stack = { STACK_START, (const char *)data, size };
	int fd = memfd_create("program", 0);

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	struct module *module = module_create("/no/such/program", fd, (pid_t[FILE_OWNERS]){ 0 });

	for (size_t i = 0; i < SITES; i++) {
		struct code_site *site = module_site(module, size / SITES * i + i, i % 2);
		uint64_t saved[SAVED_REGISTERS];

		for (size_t k = 0; k < SAVED_REGISTERS; k++)
			saved[k] = STACK_START + 8 * k;
		struct registers registers = registers_from_saved(saved);

		if (site->rule)
			unwind_rule_apply(site->rule, &registers, &stack);
		module_name_site(site);
	}
	module_destroy(module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = memory_copy_text((const char *)data, size);
	struct perf_map *map = perf_map_create();
	struct error err;

	if (libdw_load(&err) < 0)
		abort();
	try_module(data, size);
	perf_map_add(map, cursor_over(data, size));
	const char *name = perf_map_find(map, 0x1000);

	free(demangled(name ? name : text));
	perf_map_destroy(map);
	return 0;
}
