/* Reads an array's geometry from sysfs. */
#include "capture/md_stripes.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/textfile.h"
#include "capture/devices.h"

#define SECTOR_BYTES 512

/* The first number in one of the array's files, such as the 5 of "raid5"; 0 if there is none. */
static uint64_t read_attribute(uint32_t array, const char *name)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error ignored;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/md/%s", device_major(array),
		 device_minor(array), name);
	if (textfile_read(AT_FDCWD, path, &text, &ignored) < 0)
		return 0;
	return strtoull(text.data + strcspn(text.data, "0123456789"), NULL, 10);
}

static struct md_geometry read_geometry(uint32_t array, uint32_t member)
{
	uint64_t level = read_attribute(array, "level");

	if (level < 4 || level > 6)
		return (struct md_geometry){ 0 };
	AUTO(free) char *name = device_kernel_name(member);
	uint64_t chunk = read_attribute(array, "chunk_size") / SECTOR_BYTES;
	uint64_t disks = read_attribute(array, "raid_disks"), parity_disks = level == 6 ? 2 : 1;
	char offset[NAME_MAX + 16];

	if (!name || !chunk || disks <= parity_disks)
		return (struct md_geometry){ 0 };
	snprintf(offset, sizeof(offset), "dev-%s/offset", name);
	return (struct md_geometry){ chunk, read_attribute(array, offset),
				     (unsigned)(disks - parity_disks) };
}

struct md_geometry md_stripes_find(struct md_stripes *stripes, uint32_t array, uint32_t member)
{
	uint64_t *index = map_at(&stripes->members, array, member);

	if (!*index) {
		*VECTOR_ADD(stripes->geometries) = read_geometry(array, member);
		*index = stripes->geometries.count;
	}
	return stripes->geometries.items[*index - 1];
}

void md_stripes_free(struct md_stripes *stripes)
{
	map_free(&stripes->members);
	VECTOR_FREE(stripes->geometries);
}
