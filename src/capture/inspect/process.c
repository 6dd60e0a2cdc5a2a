/* Reads the small files and the folders that /proc has for a thread. */
#include "capture/inspect/process.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/textfile.h"

#define PROC_PATH_BYTES 96

void inspector_free(struct inspector *inspector)
{
	buffer_free(&inspector->text);
	VECTOR_FREE(inspector->sockets);
	map_free(&inspector->socket_places);
	map_free(&inspector->namespaces_read);
}

const char *inspect_file(struct inspector *inspector, pid_t tid, const char *format, ...)
{
	char path[PROC_PATH_BYTES];
	/* Without "task", some files would speak of the whole process. */
	int length = snprintf(path, sizeof(path), "/proc/%d/task/%d/", tid, tid);
	struct error err = { 0 };
	va_list args;

	va_start(args, format);
	vsnprintf(path + length, sizeof(path) - (size_t)length, format, args);
	va_end(args);
	if (textfile_read(AT_FDCWD, path, &inspector->text, &err) == 0)
		return inspector->text.data;
	errno = err.code;
	return NULL;
}

static size_t read_at(pid_t tid, const char *name, uint64_t offset, void *to, size_t size)
{
	char path[PROC_PATH_BYTES];

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 0;
	ssize_t done = pread(fd, to, size, (off_t)offset);

	close(fd);
	return done > 0 ? (size_t)done : 0;
}

size_t inspect_memory(pid_t tid, uint64_t address, void *to, size_t size)
{
	return read_at(tid, "mem", address, to, size);
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

static void list_numbers(const char *path, struct pids *numbers)
{
	DIR *folder = opendir(path);
	size_t first = numbers->all.count;

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
			*VECTOR_ADD(numbers->all) = (pid_t)strtol(entry->d_name, NULL, 10);
	closedir(folder);
	if (numbers->all.count > first)
		qsort(numbers->all.items + first, numbers->all.count - first, sizeof(pid_t),
		      ascending);
}

void inspect_threads(pid_t pid, struct pids *tids)
{
	AUTO(free) char *path = memory_format("/proc/%d/task", pid);

	list_numbers(path, tids);
}

void inspect_descriptors(pid_t tid, struct pids *descriptors)
{
	AUTO(free) char *path = memory_format("/proc/%d/fdinfo", tid);

	list_numbers(path, descriptors);
}

void inspect_processes(struct pids *pids)
{
	list_numbers("/proc", pids);
}

void inspect_children(struct inspector *inspector, pid_t pid, struct pids *children)
{
	AUTO_VALUE(pids_free) struct pids tids = { 0 };

	inspect_threads(pid, &tids);
	for (size_t i = 0; i < tids.all.count; i++) {
		char *at = (char *)inspect_file(inspector, tids.all.items[i], "children");

		for (long child; at && (child = strtol(at, &at, 10)) > 0;)
			*VECTOR_ADD(children->all) = (pid_t)child;
	}
}

/* The last number on a line of a status file, or 0. */
static uint64_t last_number(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	if (!line)
		return 0;
	return strtoull(memrchr(line, '\t', 1 + strcspn(line + 1, "\n")), NULL, 10);
}

bool inspect_status(struct inspector *inspector, pid_t tid, struct thread_status *status)
{
	static const char state_label[] = "\nState:\t";
	const char *text = inspect_file(inspector, tid, "status");
	const char *state = text ? strstr(text, state_label) : NULL;

	if (!state)
		return false;
	*status = (struct thread_status){
		.pid = (pid_t)last_number(text, "\nTgid:\t"),
		.tid = tid,
		.inner_tid = (pid_t)last_number(text, "\nNSpid:\t"),
		.state = state[strlen(state_label)],
		.threads = (uint32_t)last_number(text, "\nThreads:\t"),
		.switches = last_number(text, "\nvoluntary_ctxt_switches:\t") +
			    last_number(text, "\nnonvoluntary_ctxt_switches:\t"),
	};
	if (!status->inner_tid)
		status->inner_tid = tid;
	/* The status has the name too, but escaped. */
	if (inspect_file(inspector, tid, "comm") && inspector->text.size)
		status->comm = names_add(&inspector->trace->names, inspector->text.data,
					 inspector->text.size - 1);
	return true;
}

bool inspect_still_asleep(struct inspector *inspector, const struct thread_status *status)
{
	struct thread_status now;

	return inspect_status(inspector, status->tid, &now) && now.state != 'R' &&
	       now.switches == status->switches;
}

/* Nothing says which table a call is from, so the program's own has to stand for it. */
static enum syscall_abi abi_of(pid_t tid)
{
	char class = ELFCLASS64;

	read_at(tid, "exe", EI_CLASS, &class, 1);
	return class == ELFCLASS32 ? SYSCALL_ABI_32 : SYSCALL_ABI_64;
}

/* The file has "running", or a number, six arguments unless that is -1, and two registers. */
bool inspect_call(struct inspector *inspector, pid_t tid, struct thread_call *call)
{
	const char *text = inspect_file(inspector, tid, "syscall");
	char *at;

	*call = (struct thread_call){ 0 };
	if (!text)
		return false;
	errno = 0;
	long number = strtol(text, &at, 10);

	if (at == text)
		return false;
	for (unsigned i = 0; number >= 0 && i < CALL_ARGUMENTS; i++)
		call->arguments.values[i] = strtoull(at, &at, 16);
	call->stack_pointer = strtoull(at, &at, 16);
	call->instruction_pointer = strtoull(at, &at, 16);
	/* A thread that never leaves the kernel has registers that mean nothing. */
	if (number < 0 || !call->instruction_pointer)
		return true;
	call->abi = abi_of(tid);
	const struct syscall *known = syscall_find(arch_native(), call->abi, number);
	AUTO(free)
	char *name = known ? memory_copy_string(known->name) : memory_format("%ld", number);

	call->name = trace_name(inspector->trace, name);
	call->arguments.type = call_type_find(name);
	call->arguments.count = known ? known->arg_count : CALL_ARGUMENTS;
	for (unsigned i = 0; call->abi == SYSCALL_ABI_32 && i < CALL_ARGUMENTS; i++)
		call->arguments.values[i] &= UINT32_MAX;
	return true;
}
