/* Loads the files under /sys/kernel/btf, each once. */
#include "capture/ftrace/kernel_types.h"

#include <bpf/btf.h>

#include "capture/ftrace/functions.h"

#define BTF_FOLDER "/sys/kernel/btf/"

struct kernel_types {
	struct btf *kernel;
	VECTOR(struct btf *) modules;
	struct map by_name; /* to an index + 1 */
};

struct kernel_types *kernel_types_load(void)
{
	struct btf *kernel = btf__parse_raw(BTF_FOLDER "vmlinux");

	if (!kernel)
		return NULL;
	struct kernel_types *types = NEW(struct kernel_types);

	types->kernel = kernel;
	return types;
}

void kernel_types_free(struct kernel_types *types)
{
	for (size_t i = 0; i < types->modules.count; i++)
		btf__free(types->modules.items[i]);
	btf__free(types->kernel);
	VECTOR_FREE(types->modules);
	map_free(&types->by_name);
	free(types);
}

const struct btf *kernel_types_of(void *owner, const char *module)
{
	struct kernel_types *types = owner;

	if (!types || !module)
		return types ? types->kernel : NULL;
	uint64_t *index = map_at(&types->by_name, name_hash(module), 0);

	if (!*index) {
		AUTO(free) char *path = memory_format(BTF_FOLDER "%s", module);

		*VECTOR_ADD(types->modules) = btf__parse_raw_split(path, types->kernel);
		*index = types->modules.count;
	}
	return types->modules.items[*index - 1];
}
