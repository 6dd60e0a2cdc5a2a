/* Looks at a file before it opens it, because opening a device or a pipe may act or block. */
#include "symbols/user/process_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Takes over a descriptor that was opened with O_PATH. */
static int reopen_if_regular(int handle, struct stat *status)
{
	char path[32];
	int fd = -1;

	if (handle < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	if (fstat(handle, status) == 0 && S_ISREG(status->st_mode))
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(handle);
	return fd;
}

static int handle_of_link(pid_t pid, const char *link)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, link);
	return open(path, O_PATH | O_CLOEXEC);
}

int open_process_link(pid_t pid, const char *link, struct stat *status)
{
	return reopen_if_regular(handle_of_link(pid, link), status);
}

static int open_resolving(pid_t pid, const char *path, unsigned rules, struct stat *status)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | rules };
	int root = pid ? handle_of_link(pid, "root") : open("/", O_PATH | O_CLOEXEC);

	if (root < 0)
		return -1;
	int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	close(root);
	return reopen_if_regular(handle, status);
}

int open_in_root(pid_t pid, const char *path, struct stat *status)
{
	return open_resolving(pid, path, RESOLVE_NO_MAGICLINKS, status);
}

int open_in_root_directly(pid_t pid, const char *path, struct stat *status)
{
	return open_resolving(pid, path, RESOLVE_NO_SYMLINKS, status);
}
