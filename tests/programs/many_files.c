/*
 * usage: many_files HOW COUNT [FILE]
 *
 * Makes COUNT files in the working folder, one after the other. HOW is
 *   unnamed   each is an O_TMPFILE with one page, which is synced and then linked
 *   empty     each is closed and deleted at once; afterwards a mapping of FILE from before is
 * written deleted   each is written to, closed and deleted
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

static const char page[4096];

static void make_unnamed(long number)
{
	int fd = open(".", O_TMPFILE | O_WRONLY, 0600);
	char link[32], name[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	snprintf(name, sizeof(name), "linked%ld", number);
	MUST(write(fd, page, sizeof(page)) == sizeof(page) && !fsync(fd));
	MUST(!linkat(AT_FDCWD, link, AT_FDCWD, name, AT_SYMLINK_FOLLOW) && !close(fd));
	/* The kernel reuses the dentry only after a grace period. */
	usleep(3000);
}

static void make_and_delete(size_t bytes)
{
	int fd = open("brief", O_CREAT | O_WRONLY, 0600);

	MUST(fd >= 0 && (!bytes || write(fd, page, bytes) == (ssize_t)bytes));
	MUST(!close(fd) && !unlink("brief"));
}

int main(int argc, char **argv)
{
	char *mapped = NULL;

	MUST(argc >= 3);
	if (argc > 3) {
		mapped = mmap(NULL, 1, PROT_WRITE, MAP_SHARED, open(argv[3], O_RDWR), 0);
		MUST(mapped != MAP_FAILED);
	}
	for (long i = 0, count = number_in(argv[2]); i < count; i++) {
		if (!strcmp(argv[1], "unnamed"))
			make_unnamed(i);
		else
			make_and_delete(!strcmp(argv[1], "deleted"));
	}
	if (mapped) {
		mapped[0] = 1;
		MUST(!msync(mapped, 1, MS_SYNC));
	}
	return 0;
}
