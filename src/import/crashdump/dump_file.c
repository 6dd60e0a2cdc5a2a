/*
 * A dump file's memory, through libkdumpfile. On x86-64 and arm64 only physical pages come from the
 * library, because it cannot translate the addresses in QEMU's compressed dumps.
 */
#include <elf.h>
#include <unistd.h>

#include "import/crashdump/coverage.h"
#include "import/crashdump/flattened.h"
#include "import/crashdump/image.h"
#include "import/crashdump/kdump_worker.h"
#include "import/crashdump/page_tables.h"

#define PAGE KDUMP_PAGE
#define CACHED_PAGES 256

struct cached_page {
	uint64_t address;
	bool known, present;
	uint8_t bytes[PAGE];
};

struct dump_file {
	struct kernel_image image;
	struct kdump_worker *worker;
	int rebuilt_fd;
	struct coverage coverage;
	struct page_tables tables; /* without levels if the library translates */
	struct cached_page cache[CACHED_PAGES];
	struct cached_page last_tables[TABLE_LEVELS_MAX]; /* by physical address */
};

static bool read_from(struct dump_file *dump, uint64_t address, void *to, size_t size)
{
	return (!dump->tables.levels || coverage_holds(&dump->coverage, address, size)) &&
	       kdump_worker_read(dump->worker, address, to, size);
}

/* Whether the page held another address, and must now be read. */
static bool takes_address(struct cached_page *page, uint64_t address)
{
	bool changed = !page->known || page->address != address;

	page->known = true;
	page->address = address;
	return changed;
}

static uint64_t read_table(void *context, unsigned level, uint64_t place)
{
	struct dump_file *dump = context;
	struct cached_page *page = &dump->last_tables[level];

	if (takes_address(page, place - place % PAGE))
		page->present = read_from(dump, page->address, page->bytes, PAGE);
	if (!page->present || place % 8)
		return 0;
	return ftrace_load(page->bytes + place % PAGE, 8, dump->image.memory.abi.big_endian);
}

static bool read_page(struct dump_file *dump, uint64_t address, uint8_t bytes[PAGE])
{
	static const uint8_t zeros[PAGE];

	if ((dump->tables.levels &&
	     !page_tables_translate(&dump->tables, read_table, dump, address, &address)) ||
	    !read_from(dump, address, bytes, PAGE))
		return false;
	/* Where the coverage cannot tell, zeros from a cut file may be from past its end. */
	return !dump->image.cut || (dump->tables.levels && dump->coverage.ranges.count) ||
	       memcmp(bytes, zeros, PAGE) != 0;
}

static const uint8_t *page_at(struct dump_file *dump, uint64_t address)
{
	struct cached_page *page = &dump->cache[address / PAGE % CACHED_PAGES];

	if (takes_address(page, address))
		page->present = read_page(dump, address, page->bytes);
	return page->present ? page->bytes : NULL;
}

static bool dump_read(struct kernel_memory *memory, uint64_t address, void *to, size_t size)
{
	struct dump_file *dump = CONTAINER_OF(memory, struct dump_file, image.memory);

	for (size_t done = 0, step; done < size; done += step) {
		size_t within = (address + done) % PAGE;
		const uint8_t *page = page_at(dump, address + done - within);

		if (!page)
			return false;
		step = MIN(size - done, PAGE - within);
		memcpy((uint8_t *)to + done, page + within, step);
	}
	return true;
}

static void dump_close(struct kernel_image *image)
{
	struct dump_file *dump = CONTAINER_OF(image, struct dump_file, image);

	if (dump->worker)
		kdump_worker_close(dump->worker);
	if (dump->rebuilt_fd >= 0)
		close(dump->rebuilt_fd);
	VECTOR_FREE(dump->coverage.ranges);
	free(dump);
}

static bool starts_with(struct cursor head, const char *magic, size_t size)
{
	return cursor_left(&head) >= size && !memcmp(head.at, magic, size);
}

bool dump_file_recognises(struct input *in)
{
	struct cursor head = input_peek(in, sizeof(Elf64_Ehdr));

	return is_elf_core(head) || starts_with(head, KDUMP_MAGIC, strlen(KDUMP_MAGIC)) ||
	       starts_with(head, FLATTENED_MAGIC, sizeof(FLATTENED_MAGIC));
}

static int describe(struct dump_file *dump, struct error *err)
{
	const struct kdump_facts *facts = kdump_worker_facts(dump->worker);
	struct kernel_image *image = &dump->image;

	if (!*facts->vmcoreinfo && image->cut)
		return error_set(err, "it has no VMCOREINFO, and is cut short");
	if (!*facts->vmcoreinfo)
		return error_set(err, "it has no VMCOREINFO, which a kernel's dump needs to locate "
				      "its symbols (give QEMU -device vmcoreinfo, and load "
				      "qemu_fw_cfg in the guest)");
	image->vmcoreinfo = facts->vmcoreinfo;
	image->machine = *facts->machine ? facts->machine : "unknown";
	image->memory.abi = (struct ftrace_abi){
		facts->big_endian != 0,
		facts->long_size == 4 ? 4 : 8,
		arch_find(image->machine),
	};
	return 0;
}

static int prepare_translation(struct dump_file *dump, struct error *err)
{
	struct kernel_image *image = &dump->image;

	if (!page_tables_find(image, &dump->tables))
		return kdump_worker_translate(dump->worker, err);
	image->machine = dump->tables.machine;
	image->memory.abi.long_size = 8;
	image->memory.abi.arch = arch_find(image->machine);
	image->memory.abi.big_endian &= image->memory.abi.arch != &arch_x86;
	return 0;
}

struct kernel_image *dump_file_open(struct input *in, struct error *err)
{
	struct dump_file *dump = NEW(struct dump_file);
	AUTO(kernel_image_close) struct kernel_image *image = &dump->image;
	int fd = dump->rebuilt_fd = -1;

	*image = (struct kernel_image){ { dump_read }, in->name, .close = dump_close };
	if (starts_with(input_peek(in, sizeof(FLATTENED_MAGIC)), FLATTENED_MAGIC,
			sizeof(FLATTENED_MAGIC)))
		fd = dump->rebuilt_fd = flattened_rebuild(in, &image->cut, err);
	else if (input_make_seekable(in, err) == 0)
		fd = in->fd;
	if (fd < 0)
		return NULL;
	coverage_read(&dump->coverage, fd);
	image->cut |= dump->coverage.cut;
	dump->worker = kdump_worker_open(fd, err);
	if (!dump->worker || describe(dump, err) < 0 || prepare_translation(dump, err) < 0)
		return NULL;
	return TAKE(image);
}
