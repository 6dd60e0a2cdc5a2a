/* Checks an ELF file's segments, or a compressed dump's last pages, against the file's size. */
#include "import/crashdump/coverage.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/search.h"
#include "ftrace/format.h"

#define SEGMENTS_MAX (1 << 22)
/* In the header of a compressed dump of a 64-bit kernel: the block size, then two counts of blocks.
 */
#define KDUMP_SIZES_AT 428
#define KDUMP_DESCRIPTOR_SIZE 24
/* Zeroed pages share one place, so the last page need not be the last in the file. */
#define TAIL_DESCRIPTORS 16384

bool is_elf_core(struct cursor head)
{
	return cursor_left(&head) >= sizeof(Elf64_Ehdr) && !memcmp(head.at, ELFMAG, SELFMAG) &&
	       ftrace_load(head.at + EI_NIDENT, 2, head.at[EI_DATA] == ELFDATA2MSB) == ET_CORE;
}

static bool read_at(int fd, uint64_t offset, void *to, size_t size)
{
	return pread(fd, to, size, (off_t)offset) == (ssize_t)size;
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct physical_range *)a)->start,
		       ((const struct physical_range *)b)->start);
}

/* The kernel's text has a segment of its own, inside another. */
static void join_ranges(struct coverage *coverage)
{
	struct physical_range *ranges = coverage->ranges.items;
	size_t kept = 0;

	VECTOR_SORT(coverage->ranges, by_start);
	for (size_t i = 0; i < coverage->ranges.count; i++) {
		if (kept && ranges[i].start <= ranges[kept - 1].end)
			ranges[kept - 1].end = MAX(ranges[kept - 1].end, ranges[i].end);
		else
			ranges[kept++] = ranges[i];
	}
	coverage->ranges.count = kept;
}

/* A file of the other byte order fails the test of its entries' size, and is left alone. */
static void read_elf(struct coverage *coverage, int fd, const Elf64_Ehdr *header, uint64_t size)
{
	uint64_t count = header->e_phnum;
	Elf64_Phdr segment;
	Elf64_Shdr first;

	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_phentsize != sizeof(segment))
		return;
	if (count == PN_XNUM && read_at(fd, header->e_shoff, &first, sizeof(first)))
		count = MIN(first.sh_info, SEGMENTS_MAX);
	for (uint64_t i = 0; i < count; i++) {
		if (!read_at(fd, header->e_phoff + i * sizeof(segment), &segment,
			     sizeof(segment))) {
			coverage->cut = true;
			break;
		}
		uint64_t there = MIN(segment.p_filesz, size - MIN(segment.p_offset, size));

		coverage->cut |= there < segment.p_filesz;
		if (segment.p_type == PT_LOAD)
			*VECTOR_ADD(coverage->ranges) =
				(struct physical_range){ segment.p_paddr, segment.p_paddr + there };
	}
	join_ranges(coverage);
}

static uint64_t count_bits(int fd, uint64_t offset, uint64_t size)
{
	uint64_t words[512], count = 0;

	for (uint64_t done = 0; done < size && read_at(fd, offset + done, words, sizeof(words));
	     done += sizeof(words))
		for (size_t i = 0; i < ARRAY_COUNT(words); i++)
			count += (uint64_t)__builtin_popcountll(words[i]);
	return count;
}

/* After the headers come two bitmaps, a descriptor for each bit of the second, and the pages. */
static bool compressed_is_cut(int fd, uint64_t size)
{
	uint32_t sizes[3];

	if (!read_at(fd, KDUMP_SIZES_AT, sizes, sizeof(sizes)) ||
	    (sizes[0] != 4096 && sizes[0] != 16384 && sizes[0] != 65536))
		return false;
	uint64_t bitmap = (uint64_t)sizes[2] * sizes[0] / 2;
	uint64_t descriptors = (1 + (uint64_t)sizes[1] + sizes[2]) * sizes[0];
	uint64_t count = count_bits(fd, descriptors - bitmap, bitmap);
	size_t tail = MIN(count, TAIL_DESCRIPTORS);
	AUTO(free) uint8_t *bytes = memory_new(tail + 1, KDUMP_DESCRIPTOR_SIZE);

	if (descriptors > size || !read_at(fd, descriptors + (count - tail) * KDUMP_DESCRIPTOR_SIZE,
					   bytes, tail * KDUMP_DESCRIPTOR_SIZE))
		return true;
	for (const uint8_t *at = bytes; tail--; at += KDUMP_DESCRIPTOR_SIZE) {
		uint64_t offset = ftrace_load(at, 8, false);

		if (!offset || offset + ftrace_load(at + 8, 4, false) > size)
			return true;
	}
	return false;
}

void coverage_read(struct coverage *coverage, int fd)
{
	struct stat status;
	Elf64_Ehdr header;

	if (fstat(fd, &status) < 0 || !read_at(fd, 0, &header, sizeof(header)))
		return;
	if (is_elf_core(cursor_over(&header, sizeof(header))))
		read_elf(coverage, fd, &header, (uint64_t)status.st_size);
	else if (!memcmp(&header, KDUMP_MAGIC, strlen(KDUMP_MAGIC)))
		coverage->cut = compressed_is_cut(fd, (uint64_t)status.st_size);
}

bool coverage_holds(const struct coverage *coverage, uint64_t address, size_t size)
{
	size_t begun =
		COUNT_WHILE(coverage->ranges.count, i, coverage->ranges.items[i].start <= address);

	return !coverage->ranges.count ||
	       (begun && address + size <= coverage->ranges.items[begun - 1].end);
}
