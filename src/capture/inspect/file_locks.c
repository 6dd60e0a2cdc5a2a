/*
 * /proc/locks lists each lock, and under it those that wait for it:
 *
 *	3: FLOCK  ADVISORY  WRITE 812 08:01:1234 0 EOF
 *	3: -> FLOCK  ADVISORY  WRITE 977 08:01:1234 0 EOF
 *
 * The pid there is whoever took the lock, who may have left it to others with the descriptor, as in
 * the shell's `flock 9`; for an OFD lock it is -1. So the holder is the process that has a
 * descriptor whose fdinfo shows the same line.
 */
#include "capture/inspect/holders.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/textfile.h"

/* A line from its kind of lock on. */
struct lock {
	const char *text;
	size_t length;
	bool waits;
	long pid;
	uint64_t inode, start;
};

static bool parse_lock(const char *line, struct lock *lock)
{
	const char *end = line + strcspn(line, "\n"), *at = memchr(line, ':', (size_t)(end - line));
	char *next;

	if (!at)
		return false;
	lock->text = at + strspn(at, ": ->");
	lock->length = (size_t)(end - lock->text);
	lock->waits = memchr(at, '>', (size_t)(lock->text - at));
	at = lock->text;
	for (int word = 0; word < 3; word++) {
		at += strcspn(at, " \n");
		at += strspn(at, " ");
	}
	lock->pid = strtol(at, &next, 10);
	at = memrchr(next, ':', next < end ? (size_t)(end - next) : 0);
	if (!at)
		return false;
	lock->inode = strtoull(at + 1, &next, 10);
	lock->start = strtoull(next, NULL, 10);
	return true;
}

/* What the thread has asked for, as far as /proc/locks can tell requests apart. */
struct request {
	const char *kind;
	long pid;
	uint64_t inode, start;
	bool has_start;
};

static bool read_request(const struct thread_status *waiter, const struct thread_call *call,
			 struct request *request)
{
	const uint64_t *args = call->arguments.values;
	AUTO(free) char *path = memory_format("/proc/%d/fd/%d", waiter->tid, (int)args[0]);
	struct statx file;
	struct flock range;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &file) < 0)
		return false;
	*request = (struct request){ "FLOCK", waiter->pid, file.stx_ino };
	if (!strcmp(call->arguments.type->name, "flock"))
		return true;
	request->kind = "POSIX";
	if ((int)args[1] == F_OFD_SETLKW)
		*request = (struct request){ "OFDLCK", -1, file.stx_ino };
	if (call->abi == SYSCALL_ABI_64 &&
	    inspect_memory(waiter->tid, args[2], &range, sizeof(range)) == sizeof(range) &&
	    range.l_whence == SEEK_SET && range.l_len >= 0) {
		request->start = (uint64_t)range.l_start;
		request->has_start = true;
	}
	return true;
}

static bool is_request(const struct lock *lock, const struct request *request)
{
	return !strncmp(lock->text, request->kind, strlen(request->kind)) &&
	       lock->pid == request->pid && lock->inode == request->inode &&
	       (!request->has_start || lock->start == request->start);
}

/* The lock that the request waits for. Returns false if there is none, or it may be one of two. */
static bool find_blocker(const char *locks, const struct request *request, struct lock *blocker)
{
	struct lock held = { 0 }, lock;

	*blocker = (struct lock){ 0 };
	for (const char *line = locks; *line; line += strcspn(line, "\n"), line += *line == '\n') {
		if (!parse_lock(line, &lock))
			continue;
		if (!lock.waits) {
			held = lock;
		} else if (is_request(&lock, request)) {
			if (blocker->text && blocker->text != held.text &&
			    (blocker->pid != held.pid || held.pid < 0))
				return false;
			*blocker = held;
		}
	}
	return blocker->text;
}

static bool has_lock(struct inspector *inspector, pid_t pid, const struct lock *lock)
{
	AUTO_VALUE(pids_free) struct pids descriptors = { 0 };

	inspect_descriptors(pid, &descriptors);
	for (size_t i = 0; i < descriptors.all.count; i++)
		if (inspect_file(inspector, pid, "fdinfo/%d", descriptors.all.items[i]) &&
		    memmem(inspector->text.data, inspector->text.size, lock->text,
			   lock->length + 1))
			return true;
	return false;
}

static pid_t find_holder(struct inspector *inspector, const struct lock *lock)
{
	AUTO_VALUE(pids_free) struct pids pids = { 0 };

	if (lock->pid > 0 && (!strncmp(lock->text, "POSIX", strlen("POSIX")) ||
			      has_lock(inspector, (pid_t)lock->pid, lock)))
		return (pid_t)lock->pid;
	inspect_processes(&pids);
	for (size_t i = 0; i < pids.all.count; i++)
		if (has_lock(inspector, pids.all.items[i], lock))
			return pids.all.items[i];
	return 0;
}

struct awaited inspect_file_lock(struct inspector *inspector, const struct thread_status *waiter,
				 const struct thread_call *call)
{
	AUTO_VALUE(buffer_free) struct buffer locks = { 0 };
	struct awaited found = { AWAITS_FILE_LOCK };
	struct request request;
	struct error ignored;
	struct lock blocker;

	if (read_request(waiter, call, &request) &&
	    textfile_read(AT_FDCWD, "/proc/locks", &locks, &ignored) == 0 &&
	    find_blocker(locks.data, &request, &blocker))
		found.tid = find_holder(inspector, &blocker);
	return found;
}
