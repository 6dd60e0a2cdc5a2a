/*
 * The name of a program that was started through a descriptor. For execveat the kernel makes up
 * "/dev/fd/N" or "/dev/fd/N/NAME", and programs themselves use /proc/self/fd/N and /proc/self/exe.
 * None of those means anything once the process is gone.
 */
#pragma once

#include "capture/bpf/programs/path.h"

#define DESCRIPTOR_DIGITS_MAX 10
#define DEV_FD 0x002f64662f766564ULL /* "dev/fd/", as it lies in memory */
#define PROC 0x0000002f636f7270ULL   /* "proc/" */
#define FIRST_BYTES(word, count) ((word) & ((1ULL << (count)*8) - 1))

struct linux_binprm {
	const char *filename;
	const char *interp;
	struct file *file;
} __attribute__((preserve_access_index));

/* Gives the struct file of the number that `*text` starts with, and moves past it and its slash. */
static __always_inline struct file *take_descriptor(__u64 *text)
{
	__u32 descriptor = LOAD(shared.zero);
	__u8 next = 0;

#pragma clang loop unroll(disable)
	for (int digits = 0; digits <= DESCRIPTOR_DIGITS_MAX; digits++) {
		next = peek((void *)*text, 1);
		if (next)
			++*text;
		if ((__u8)(next - '0') > 9)
			break;
		descriptor = descriptor * 10 + next - '0';
	}
	return next && next != '/' ? NULL : file_of(descriptor);
}

/*
 * Gives the address of the struct path that such a name leads to, or 0 for an ordinary name. Then
 * `name->text` is what is left to add to that path, perhaps nothing.
 */
__noinline __u64 resolve_exec_name(__u64 address, struct name_source *name)
{
	struct linux_binprm *binary = (void *)address;
	const char *given = PEEK(binary, filename);
	__u64 start = peek(given + 1, 8), text = (__u64)given + sizeof("/dev/fd/") - 1;
	bool by_descriptor = FIRST_BYTES(start, 7) == DEV_FD;
	struct file *file;

	if (!name || peek(given, 1) != '/' || (!by_descriptor && FIRST_BYTES(start, 5) != PROC))
		return 0;
	/* The descriptor may be closed by now, but not a script's: its interpreter needs it. */
	if (PEEK(binary, interp) == given) {
		name->text = 0;
		return (__u64)&PEEK(binary, file)->f_path;
	}
	file = by_descriptor ? take_descriptor(&text) : NULL;
	if (!file)
		return 0;
	name->text = text;
	return (__u64)&file->f_path;
}

/* Like prepare_name, for the struct linux_binprm of an exec that has succeeded. */
static __always_inline bool prepare_exec_name(__u64 binary, struct name_source *name)
{
	__u64 base = resolve_exec_name(binary, name), usual_base = measure_name(name, AT_FDCWD);

	if (!base)
		base = usual_base;
	name->base_key = base ? send_path(base) : 0;
	return name->base_key != PATH_NOT_SENT;
}
