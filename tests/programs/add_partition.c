/* usage: add_partition DISK NUMBER FIRST_SECTOR SECTORS; the disk needs no table. */
#include <fcntl.h>
#include <linux/blkpg.h>
#include <sys/ioctl.h>

#include "workload.h"

#define SECTOR_BYTES 512

int main(int argc, char **argv)
{
	MUST(argc == 5);
	struct blkpg_partition partition = {
		.pno = (int)number_in(argv[2]),
		.start = number_in(argv[3]) * SECTOR_BYTES,
		.length = number_in(argv[4]) * SECTOR_BYTES,
	};
	struct blkpg_ioctl_arg request = { BLKPG_ADD_PARTITION, 0, sizeof(partition), &partition };

	MUST(ioctl(open(argv[1], O_RDONLY), BLKPG, &request) == 0);
	return 0;
}
