/*
 * /proc tells where a blocked thread stands and gives its memory, but of its registers only the
 * stack pointer and the program counter. That is enough for most code without frame pointers. The
 * others come from a BPF iterator, where that is allowed; else such a stack is cut early.
 */
#include "capture/blocked_stacks.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/textfile.h"
#include "base/units.h"
#include "capture/bpf/saved_registers.h"
#include "capture/process_facts.h"
#include "symbols/user/unwinder.h"

#define COPY_BYTES_MAX (256 << 10)
#define COPY_STEP 4096

struct blocked_stacks {
	struct unwinder *unwinder;
	struct register_reader *reader; /* or NULL */
	struct address_space space;     /* of the process that was asked about last */
	struct buffer saved;            /* its threads' registers */
	char copy[COPY_BYTES_MAX];
};

struct blocked_stacks *blocked_stacks_open(struct trace *trace, struct error *err)
{
	struct unwinder *unwinder = unwinder_create(trace, err);

	if (!unwinder)
		return NULL;
	struct blocked_stacks *stacks = NEW(struct blocked_stacks);

	stacks->unwinder = unwinder;
	stacks->reader = register_reader_open();
	return stacks;
}

void blocked_stacks_close(struct blocked_stacks *stacks)
{
	address_space_clear(&stacks->space);
	unwinder_destroy(stacks->unwinder);
	if (stacks->reader)
		register_reader_close(stacks->reader);
	buffer_free(&stacks->saved);
	free(stacks);
}

/* "running", or a call with its arguments and then the two registers. */
static bool read_position(pid_t pid, pid_t tid, struct buffer *line)
{
	struct error ignored;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/syscall", pid, tid);
	return textfile_read(AT_FDCWD, path, line, &ignored) == 0 && strchr(line->data, ' ');
}

static struct registers registers_in(const struct buffer *line)
{
	const char *pc = strrchr(line->data, ' ');
	const char *sp = memrchr(line->data, ' ', (size_t)(pc - line->data));
	struct registers registers = { .known = BIT(DWARF_SP), .pc = strtoull(pc, NULL, 16) };

	registers.values[DWARF_SP] = sp ? strtoull(sp, NULL, 16) : 0;
	return registers;
}

/* No two threads of a process have the same stack pointer. */
static void complete_registers(const struct blocked_stacks *stacks, struct registers *registers)
{
	struct cursor all = buffer_cursor(&stacks->saved);
	uint64_t saved[SAVED_REGISTERS];

	while (cursor_copy(&all, saved, sizeof(saved)))
		if (saved[SAVED_SP] == registers->values[DWARF_SP] &&
		    saved[SAVED_PC] == registers->pc)
			*registers = registers_from_saved(saved);
}

/* A read stops at the first piece that is not mapped. */
static struct stack_copy copy_stack(struct blocked_stacks *stacks, pid_t tid, uint64_t sp)
{
	struct iovec into = { stacks->copy, sizeof(stacks->copy) };
	struct iovec pieces[COPY_BYTES_MAX / COPY_STEP];
	uint64_t at = sp;

	for (size_t i = 0; i < ARRAY_COUNT(pieces); i++) {
		pieces[i] = (struct iovec){ (void *)(uintptr_t)at, COPY_STEP - at % COPY_STEP };
		at += pieces[i].iov_len;
	}
	ssize_t got = process_vm_readv(tid, &into, 1, pieces, ARRAY_COUNT(pieces), 0);

	return (struct stack_copy){ sp, stacks->copy, (size_t)MAX(got, 0) };
}

/* The thread stands for the process in /proc, since the first thread may have ended. */
static void turn_to_process(struct blocked_stacks *stacks, pid_t pid, pid_t tid)
{
	struct address_space *space = &stacks->space;
	int32_t inner_pid = 0, inner_tid;

	if (space->pids[1] == pid)
		return;
	address_space_clear(space);
	process_inner_ids(tid, &inner_pid, &inner_tid);
	*space = (struct address_space){ { tid, pid },
					 inner_pid ? inner_pid : pid,
					 process_start_time(pid) };
	stacks->saved.size = 0;
	if (stacks->reader)
		register_reader_read(stacks->reader, pid, &stacks->saved);
}

string_id blocked_stack(struct blocked_stacks *stacks, pid_t pid, pid_t tid)
{
	AUTO_VALUE(buffer_free) struct buffer before = { 0 };
	AUTO_VALUE(buffer_free) struct buffer after = { 0 };

	turn_to_process(stacks, pid, tid);
	if (!read_position(pid, tid, &before))
		return STRING_EMPTY;
	struct registers registers = registers_in(&before);
	struct stack_copy copy = copy_stack(stacks, tid, registers.values[DWARF_SP]);

	if (!registers.pc || !read_position(pid, tid, &after) ||
	    strcmp(before.data, after.data) != 0)
		return STRING_EMPTY;
	complete_registers(stacks, &registers);
	return unwinder_name(stacks->unwinder, unwinder_walk(stacks->unwinder, &stacks->space,
							     registers, &copy, monotonic_ns()));
}
