/*
 * Creates and writes output files. ktrail often runs as root in folders that others can write
 * to, so a file is always made anew and exclusively: what was under the name is renamed or
 * replaced, never written through. Only devices and pipes that the user can trust are opened.
 */
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bounded_write.h"
#include "base/caller.h"
#include "base/lock.h"
#include "base/memory.h"

/* The process's, like the exit that it is kept for. */
static struct output *unfinished;

static void forget_unfinished(struct output *out)
{
	for (struct output **link = &unfinished; *link; link = &(*link)->next_unfinished) {
		if (*link == out) {
			*link = out->next_unfinished;
			return;
		}
	}
}

void outputs_abandon(void)
{
	for (; unfinished; unfinished = unfinished->next_unfinished)
		if (unfinished->temporary && unfinished->fd >= 0)
			unlink(unfinished->temporary);
}

static bool is_trusted(const struct stat *status)
{
	return status->st_uid == 0 || status->st_uid == geteuid() ||
	       status->st_uid == caller_identity().uid;
}

static bool names_descriptor(const char *path)
{
	return !strncmp(path, "/dev/fd/", 8) || !strncmp(path, "/proc/self/fd/", 14) ||
	       !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/stderr");
}

/* Returns 1 if `path` is a device or a pipe and was opened, 0 if a file is to be made. */
static int open_special(struct output *out, const char *path, struct error *err)
{
	struct stat link, target;

	if (lstat(path, &link) < 0 || stat(path, &target) < 0)
		return 0;
	if (S_ISDIR(target.st_mode))
		return error_set(err, "cannot write %s: it is a folder", path);
	if (S_ISBLK(target.st_mode))
		return error_set(err, "will not write over the disk %s", path);
	if (S_ISREG(target.st_mode) && !names_descriptor(path))
		return 0;
	if (!is_trusted(&link))
		return error_set(err, "will not write to %s: it belongs to another user", path);
	out->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
	if (out->fd < 0)
		return error_errno(err, "cannot open %s", path);
	if (fstat(out->fd, &link) < 0 || link.st_dev != target.st_dev ||
	    link.st_ino != target.st_ino)
		return error_set(err, "will not write to %s: it changed while being opened", path);
	return 1;
}

static int check_not_recording(const char *path, struct error *err)
{
	if (!path_is_locked(path))
		return 0;
	return error_set(err, "another ktrail is recording to %s (give this one its own -o)", path);
}

int output_set_aside(const char *path, struct error *err)
{
	AUTO(free) char *old = memory_format("%s.old", path);

	if (check_not_recording(path, err) < 0 || check_not_recording(old, err) < 0)
		return -1;
	if (rename(path, old) < 0 && errno != ENOENT)
		return error_errno(err, "cannot keep the existing %s as %s", path, old);
	return 0;
}

static int create_file(struct output *out, const char *path, enum output_mode mode,
		       struct error *err)
{
	if (mode == OUTPUT_WHOLE) {
		if (check_not_recording(path, err) < 0)
			return -1;
		out->temporary = memory_format("%s.XXXXXX", path);
		out->fd = mkostemp(out->temporary, O_CLOEXEC);
		out->next_unfinished = unfinished;
		unfinished = out;
	} else {
		if (output_set_aside(path, err) < 0)
			return -1;
		out->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	}
	if (out->fd < 0)
		return error_errno(err, "cannot create %s", path);
	if (mode == OUTPUT_RECORDING)
		file_lock(out->fd);
	struct caller caller = caller_identity();

	/* Some file systems have no owners, and the file is as good without. */
	if (caller.through_sudo && fchown(out->fd, caller.uid, caller.gid) < 0)
		errno = 0;
	return 0;
}

struct output *output_open(const char *path, enum output_mode mode, struct error *err)
{
	AUTO(output_close) struct output *out = NEW(struct output);
	bool standard = !path || !strcmp(path, "-");

	out->fd = standard ? STDOUT_FILENO : -1;
	out->name = memory_copy_string(standard ? "standard output" : path);
	if (!standard) {
		int opened = open_special(out, path, err);

		if (opened < 0 || (!opened && create_file(out, path, mode, err) < 0))
			return NULL;
	}
	out->terminal = isatty(out->fd);
	return TAKE(out);
}

static int write_all(struct output *out, const char *data, size_t size, struct error *err)
{
	if (bounded_writes_running())
		out->streams = true;
	while (size) {
		ssize_t done = (out->streams ? bounded_write : write)(out->fd, data, size);

		if (done < 0 && errno == ETIMEDOUT && out->streams)
			return error_set(err,
					 "nobody reads %s, so the rest of the capture is dropped",
					 out->name);
		if (done < 0 && errno == EINTR)
			continue;
		if (done < 0)
			return error_errno(err, "cannot write %s", out->name);
		data += done;
		size -= (size_t)done;
		out->written += (uint64_t)done;
	}
	return 0;
}

int output_flush(struct output *out, struct error *err)
{
	size_t size = out->buffer.size;

	out->buffer.size = 0;
	return write_all(out, out->buffer.data, size, err);
}

int output_write(struct output *out, const void *data, size_t size, struct error *err)
{
	return output_flush(out, err) < 0 ? -1 : write_all(out, data, size, err);
}

int output_finish(struct output *out, struct error *err)
{
	if (output_flush(out, err) < 0)
		return -1;
	if (!out->temporary)
		return 0;
	if (rename(out->temporary, out->name) < 0)
		return error_errno(err, "cannot create %s", out->name);
	free(TAKE(out->temporary));
	return 0;
}

void output_close(struct output *out)
{
	forget_unfinished(out);
	if (out->temporary && out->fd >= 0)
		unlink(out->temporary);
	if (out->fd >= 0 && out->fd != STDOUT_FILENO)
		close(out->fd);
	buffer_free(&out->buffer);
	free(out->temporary);
	free(out->name);
	free(out);
}
