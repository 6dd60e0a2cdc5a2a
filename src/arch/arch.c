/* Looks machines and their calls up. */
#include "arch/arch.h"

#include <fnmatch.h>
#include <string.h>

static const struct arch *const arches[] = { &arch_x86, &arch_arm };

const struct arch *arch_find(const char *machine)
{
	if (!machine)
		return NULL;
	for (size_t i = 0; i < ARRAY_COUNT(arches); i++)
		for (const char *const *glob = arches[i]->machines; *glob; glob++)
			if (fnmatch(*glob, machine, 0) == 0)
				return arches[i];
	return NULL;
}

const struct syscall *syscall_find(const struct arch *arch, enum syscall_abi abi, int64_t number)
{
	if (!arch || number < 0 || number >= SYSCALL_NUMBERS || !arch->calls[abi][number].name)
		return NULL;
	return &arch->calls[abi][number];
}

const struct syscall *syscall_dispatched_by(const char *function, size_t length, int64_t number)
{
	for (size_t i = 0; i < ARRAY_COUNT(arches); i++) {
		for (enum syscall_abi abi = 0; abi < SYSCALL_ABIS; abi++) {
			const char *name = arches[i]->dispatchers[abi];

			if (name && strlen(name) == length && !memcmp(name, function, length))
				return syscall_find(arches[i], abi, number);
		}
	}
	return NULL;
}
