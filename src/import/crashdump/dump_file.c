/*
 * A dump file's memory, through libkdumpfile. On x86-64 only physical pages come from the library
 * and the page tables are walked here, because it cannot translate the addresses in QEMU's
 * compressed dumps.
 */
#include <elf.h>
#include <unistd.h>

#include "import/crashdump/coverage.h"
#include "import/crashdump/flattened.h"
#include "import/crashdump/image.h"
#include "import/crashdump/kdump_worker.h"

#define PAGE KDUMP_PAGE
#define CACHED_PAGES 256

#define X86_KERNEL_MAP UINT64_C(0xffffffff80000000)
#define X86_PRESENT BIT(0)
#define X86_LARGE BIT(7)
#define X86_ADDRESS_BITS UINT64_C(0x000ffffffffff000)
#define X86_LEVEL_BITS 9
#define X86_LEVELS_MAX 5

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
	/* 0 levels if the library translates. */
	unsigned table_levels;
	uint64_t top_table, address_bits;
	struct cached_page cache[CACHED_PAGES];
	struct cached_page tables[X86_LEVELS_MAX]; /* the last of each level, by physical address */
};

static bool read_from(struct dump_file *dump, uint64_t address, void *to, size_t size)
{
	return (!dump->table_levels || coverage_holds(&dump->coverage, address, size)) &&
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

static bool translate(struct dump_file *dump, uint64_t address, uint64_t *physical)
{
	uint64_t table = dump->top_table;

	for (unsigned level = dump->table_levels; level--;) {
		uint64_t span = (uint64_t)PAGE << (level * X86_LEVEL_BITS);
		uint64_t index = address / span % BIT(X86_LEVEL_BITS);
		struct cached_page *page = &dump->tables[level];

		if (takes_address(page, table))
			page->present = read_from(dump, table, page->bytes, PAGE);
		uint64_t entry = page->present ? ftrace_load(page->bytes + 8 * index, 8, false) : 0;

		if (!(entry & X86_PRESENT))
			return false;
		table = entry & dump->address_bits;
		*physical = (table & ~(span - 1)) + address % span;
		if (entry & X86_LARGE)
			break;
	}
	return true;
}

static bool read_page(struct dump_file *dump, uint64_t address, uint8_t bytes[PAGE])
{
	static const uint8_t zeros[PAGE];

	if ((dump->table_levels && !translate(dump, address, &address)) ||
	    !read_from(dump, address, bytes, PAGE))
		return false;
	/* Where the coverage cannot tell, zeros from a cut file may be from past its end. */
	return !dump->image.cut || (dump->table_levels && dump->coverage.ranges.count) ||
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
	uint64_t table = vmcoreinfo_number(image, "SYMBOL(init_top_pgt)");

	if (!table)
		return kdump_worker_translate(dump->worker, err);
	/* Only x86-64 has this table, and QEMU's dumps may not name their machine. */
	image->machine = "x86_64";
	image->memory.abi = (struct ftrace_abi){ .long_size = 8, .arch = &arch_x86 };
	dump->table_levels = vmcoreinfo_number(image, "NUMBER(pgtable_l5_enabled)") ? 5 : 4;
	dump->top_table = table - X86_KERNEL_MAP + vmcoreinfo_number(image, "NUMBER(phys_base)");
	dump->address_bits = X86_ADDRESS_BITS & ~vmcoreinfo_number(image, "NUMBER(sme_mask)");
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
