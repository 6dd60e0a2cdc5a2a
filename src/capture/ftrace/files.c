/* Access to tracefs. */
#include "capture/ftrace/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/textfile.h"

#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static int mount_unseen(void)
{
	AUTO_VALUE(close_fd) int context = fsopen("tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	int mount = fsmount(context, FSMOUNT_CLOEXEC, 0);

	/* Closing the mount's own fd is a lazy unmount, which leaves the folder usable. */
	AUTO_VALUE(close_fd) int held = mount;

	return mount < 0 ? -1 : openat(held, ".", OPEN_FOLDER);
}

static bool is_tracefs(const char *path)
{
	struct statfs kind;

	return statfs(path, &kind) == 0 && kind.f_type == TRACEFS_MAGIC;
}

/* A mount may be of one instance alone, or read-only. */
static int open_if_usable(const char *path)
{
	int root = is_tracefs(path) ? open(path, OPEN_FOLDER) : -1;

	if (root < 0 || faccessat(root, "instances", W_OK, AT_EACCESS) == 0)
		return root;
	close(root);
	return -1;
}

/* A container may have been given tracefs at any path, or only the debugfs that holds it. */
static int open_elsewhere(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	int root = -1;

	if (!mounts)
		return -1;
	for (const struct mntent *mount; root < 0 && (mount = getmntent(mounts));) {
		AUTO(free) char *in_debugfs = memory_format("%s/tracing", mount->mnt_dir);

		if (!strcmp(mount->mnt_type, "tracefs"))
			root = open_if_usable(mount->mnt_dir);
		else if (!strcmp(mount->mnt_type, "debugfs"))
			root = open_if_usable(in_debugfs);
	}
	endmntent(mounts);
	return root;
}

int tracefs_open(struct error *err)
{
	static const char usual[] = "/sys/kernel/tracing";
	bool mounted = is_tracefs(usual);
	int root = mounted ? open(usual, OPEN_FOLDER) : mount_unseen();
	int cause = errno;

	if (root < 0)
		root = open_elsewhere();
	errno = cause;
	if (root >= 0)
		return root;
	if (errno == ENODEV)
		return error_set(err, "this kernel is built without tracing (CONFIG_FTRACE)");
	error_errno(err, "cannot %s tracefs", mounted ? "open" : "mount");
	return error_append(err, geteuid()
					 ? " (run as root)"
					 : " (in a container, share /sys/kernel/tracing with it)");
}

bool tracefs_has(int folder, const char *path)
{
	return faccessat(folder, path, F_OK, AT_EACCESS) == 0;
}

static int write_file(int folder, const char *path, int mode, const char *text, struct error *err)
{
	AUTO_VALUE(close_fd) int fd = openat(folder, path, O_WRONLY | O_CLOEXEC | mode);
	size_t left = strlen(text);

	if (fd < 0)
		return error_errno(err, "cannot open tracefs's %s", path);
	/* Lists take one word a call. */
	while (left) {
		ssize_t done = write(fd, text, left);

		if (done < 0 && errno == EINTR)
			continue;
		if (done <= 0)
			return error_errno(err, "tracefs's %s refuses '%.*s'", path,
					   (int)MIN(strcspn(text, "\n"), 80), text);
		text += done;
		left -= (size_t)done;
	}
	return 0;
}

int tracefs_set(int folder, const char *path, const char *text, struct error *err)
{
	return write_file(folder, path, O_TRUNC, text, err);
}

int tracefs_add(int folder, const char *path, const char *text, struct error *err)
{
	return write_file(folder, path, O_APPEND, text, err);
}

void tracefs_try(int folder, const char *path, const char *command)
{
	struct error ignored;

	tracefs_add(folder, path, command, &ignored);
}

uint64_t tracefs_number(int folder, const char *path, const char *key)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error ignored;

	if (textfile_read(folder, path, &text, &ignored) < 0)
		return 0;
	const char *at = strstr(text.data, key);

	return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

bool tracefs_mentions(int folder, const char *path, const char *text)
{
	AUTO_VALUE(buffer_free) struct buffer content = { 0 };
	struct error ignored;

	return textfile_read(folder, path, &content, &ignored) == 0 && strstr(content.data, text);
}

void strings_add(struct strings *strings, const char *text)
{
	for (size_t i = 0; i < strings->count; i++)
		if (!strcmp(strings->items[i], text))
			return;
	*VECTOR_ADD(*strings) = memory_copy_string(text);
}

void strings_free(struct strings *strings)
{
	for (size_t i = 0; i < strings->count; i++)
		free(strings->items[i]);
	VECTOR_FREE(*strings);
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

struct strings folders_matching(int folder, const char *path, const char *glob)
{
	struct strings names = { 0 };
	int fd = openat(folder, path, OPEN_FOLDER);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing) {
		close_fd(&fd);
		return names;
	}
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (entry->d_type == DT_DIR && entry->d_name[0] != '.' &&
		    !fnmatch(glob, entry->d_name, 0))
			*VECTOR_ADD(names) = memory_copy_string(entry->d_name);
	closedir(listing);
	VECTOR_SORT(names, by_name);
	return names;
}

char *next_line(char **text)
{
	return *text && **text ? strsep(text, "\n") : NULL;
}

void close_fd(const int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	errno = saved;
}
