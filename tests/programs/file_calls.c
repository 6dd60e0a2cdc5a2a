/*
 * usage: file_calls FOLDER
 *
 * Uses FOLDER/data in every way that makes a file event, then reads descriptor 9, which it was
 * given. tests/test_capture_files.py has the events that this must give.
 */
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "workload.h"

static char bytes[1000];
static const struct iovec parts[] = { { bytes, 10 }, { bytes, 20 } };

static void write_and_read(int fd)
{
	MUST(write(fd, bytes, 100) == 100);
	MUST(pwrite(fd, bytes, 50, 200) == 50);
	MUST(writev(fd, parts, 2) == 30);
	MUST(pwritev(fd, parts, 2, 300) == 30);
	MUST(pwritev2(fd, parts, 2, -1, 0) == 30);
	MUST(pwritev2(fd, parts, 2, 0, RWF_APPEND) == 30);
	MUST(!fsync(fd) && !fdatasync(fd));
	MUST(read(fd, bytes, 40) == 40);
	MUST(pread(fd, bytes, 1000, 300) == 60);
	MUST(readv(fd, parts, 2) == 30);
	MUST(preadv(fd, parts, 2, 5) == 30);
}

static void fail_to_open(int folder)
{
	struct open_how how = { .flags = O_RDWR };

	MUST(open("./missing", O_RDONLY) < 0);
	MUST(openat(folder, "sub//missing", O_RDONLY) < 0);
	MUST(syscall(SYS_openat2, folder, "sub", &how, sizeof(how)) < 0);
	MUST(open("/missing/absolute", O_RDONLY) < 0);
}

int main(int argc, char **argv)
{
	int ends[2];

	MUST(argc == 2 && !chdir(argv[1]) && !mkdir("sub", 0700));
	int fd = open("data", O_RDWR | O_CREAT, 0600);

	write_and_read(fd);
	int appender = open("data", O_WRONLY | O_APPEND);

	MUST(write(appender, bytes, 7) == 7);
	MUST(read(appender, bytes, 1) < 0);
	MUST(!rename("data", "sub/moved") && pread(fd, bytes, 1, 0) == 1);
	MUST(!rename("sub", "renamed") && pread(fd, bytes, 2, 0) == 2 && !rename("renamed", "sub"));
	fail_to_open(open(".", O_PATH));
	MUST(!pipe(ends) && write(ends[1], bytes, 3) == 3 && read(ends[0], bytes, 3) == 3);
	MUST(read(9, bytes, 4) == 4);
	return 0;
}
