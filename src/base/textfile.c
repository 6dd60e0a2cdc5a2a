/* Reads a file of unknown size to its end. */
#include "base/textfile.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int textfile_read(int folder_fd, const char *path, struct buffer *content, struct error *err)
{
	int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC);
	ssize_t got;

	if (fd < 0)
		return error_errno(err, "cannot open %s", path);
	content->size = 0;
	do {
		size_t room = MAX(4096, content->size);

		got = read(fd, buffer_reserve(content, room), room);
		content->size += got > 0 ? (size_t)got : 0;
	} while (got > 0 || (got < 0 && errno == EINTR));
	if (got < 0)
		error_errno(err, "cannot read %s", path);
	close(fd);
	buffer_string(content);
	return got < 0 ? -1 : 0;
}
