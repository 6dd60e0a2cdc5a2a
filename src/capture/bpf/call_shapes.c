/* Gives the calls their roles by name, which is the same on every architecture. */
#include "capture/bpf/call_shapes.h"

#include <string.h>

#include "arch/arch.h"
#include "capture/bpf/sched_record.h"
#include "event/calls/types.h"

_Static_assert(CALL_ABIS == SYSCALL_ABIS && CALL_NUMBERS == SYSCALL_NUMBERS, "one table fits both");

static const struct {
	const char *name;
	unsigned shape;
} roles[] = {
	{ "read", CALL_READS },
	{ "pread64", CALL_READS | CALL_POSITIONED },
	{ "readv", CALL_READS | CALL_VECTOR },
	{ "preadv", CALL_READS | CALL_VECTOR | CALL_POSITIONED },
	{ "preadv2", CALL_READS | CALL_VECTOR | CALL_POSITIONED | CALL_RW_FLAGS },
	{ "write", CALL_WRITES },
	{ "pwrite64", CALL_WRITES | CALL_POSITIONED },
	{ "writev", CALL_WRITES | CALL_VECTOR },
	{ "pwritev", CALL_WRITES | CALL_VECTOR | CALL_POSITIONED },
	{ "pwritev2", CALL_WRITES | CALL_VECTOR | CALL_POSITIONED | CALL_RW_FLAGS },
	{ "fsync", CALL_SYNCS },
	{ "fdatasync", CALL_SYNCS },
	{ "sync_file_range", CALL_SYNCS },
	{ "syncfs", CALL_SYNCS },
	{ "sync", CALL_SYNCS | CALL_NAMELESS },
	{ "open", CALL_OPENS },
	{ "creat", CALL_OPENS | CALL_CREATES },
	{ "openat", CALL_OPENS | CALL_AT },
	{ "openat2", CALL_OPENS | CALL_AT | CALL_FLAGS_INDIRECT },
	{ "open_by_handle_at", CALL_OPENS | CALL_AT | CALL_NAMELESS },
	{ "sendfile", CALL_TRANSFERS },
	{ "sendfile64", CALL_TRANSFERS },
	{ "splice", CALL_TRANSFERS },
	{ "copy_file_range", CALL_TRANSFERS },
	{ "execve", CALL_EXECS },
	{ "execveat", CALL_EXECS },
};

static unsigned shape_of(const struct syscall *call)
{
	if (!call)
		return CALL_ARGS_MAX;
	for (size_t i = 0; i < ARRAY_COUNT(roles); i++)
		if (!strcmp(roles[i].name, call->name))
			return call->arg_count | roles[i].shape;
	return call->arg_count;
}

void call_shapes_fill(__u16 shapes[CALL_ABIS][CALL_NUMBERS])
{
	for (enum syscall_abi abi = 0; abi < SYSCALL_ABIS; abi++)
		for (int number = 0; number < CALL_NUMBERS; number++)
			shapes[abi][number] =
				(__u16)shape_of(syscall_find(arch_native(), abi, number));
}

static enum sleep_object object_of(const struct syscall *call)
{
	if (!call)
		return SLEEPS_ON_NOTHING;
	if (!strcmp(call->name, "futex") || !strcmp(call->name, "futex_time64"))
		return SLEEPS_ON_FUTEX;
	if (!strcmp(call->name, "poll") || !strncmp(call->name, "ppoll", strlen("ppoll")))
		return SLEEPS_ON_POLL;
	return call_descriptor_index(call_type_find(call->name)) == 0 ? SLEEPS_ON_DESCRIPTOR
								      : SLEEPS_ON_NOTHING;
}

void sleep_objects_fill(__u8 objects[CALL_ABIS][CALL_NUMBERS])
{
	for (enum syscall_abi abi = 0; abi < SYSCALL_ABIS; abi++)
		for (int number = 0; number < CALL_NUMBERS; number++)
			objects[abi][number] =
				(__u8)object_of(syscall_find(arch_native(), abi, number));
}
