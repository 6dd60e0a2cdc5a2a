/* Locks of the open file, which unlike flock can be looked at without being taken. */
#include "base/lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

void file_lock(int fd)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
}

bool file_is_locked(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && !lock.l_len;
}

bool path_is_locked(const char *path)
{
	struct stat status;

	if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	if (fd < 0)
		return false;
	bool locked = file_is_locked(fd);

	close(fd);
	return locked;
}
