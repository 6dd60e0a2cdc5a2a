/*
 * A dump file's memory, through libkdumpfile. On x86-64 only physical pages come from the library
 * and the page tables are walked here, because it cannot translate the addresses in QEMU's
 * compressed dumps.
 */
#include <elf.h>
#include <libkdumpfile/kdumpfile.h>
#include <unistd.h>

#include "base/library.h"
#include "import/crashdump/coverage.h"
#include "import/crashdump/flattened.h"
#include "import/crashdump/image.h"

#define PAGE 4096
#define CACHED_PAGES 256

#define X86_KERNEL_MAP UINT64_C(0xffffffff80000000)
#define X86_PRESENT BIT(0)
#define X86_LARGE BIT(7)
#define X86_ADDRESS_BITS UINT64_C(0x000ffffffffff000)
#define X86_LEVEL_BITS 9

/* Loaded late: with the C++ runtime that it brings along, it takes a millisecond to link. */
#define FUNCTIONS(X)                                                                               \
	X(kdump_new)                                                                               \
	X(kdump_free)                                                                              \
	X(kdump_open_fdset)                                                                        \
	X(kdump_get_err)                                                                           \
	X(kdump_get_attr)                                                                          \
	X(kdump_set_attr)                                                                          \
	X(kdump_read)                                                                              \
	X(kdump_blob_pin)                                                                          \
	X(kdump_blob_unpin)                                                                        \
	X(kdump_blob_size)

struct kdump_library {
	FUNCTIONS(LIBRARY_MEMBER)
};

struct cached_page {
	uint64_t address;
	bool known, present;
	uint8_t bytes[PAGE];
};

struct dump_file {
	struct kernel_image image;
	struct kdump_library library;
	kdump_ctx_t *kdump;
	int rebuilt_fd;
	struct coverage coverage;
	char *vmcoreinfo;
	/* 0 levels if the library translates. */
	unsigned table_levels;
	uint64_t top_table, address_bits;
	struct cached_page cache[CACHED_PAGES];
};

static bool read_from(struct dump_file *dump, kdump_addrspace_t space, uint64_t address, void *to,
		      size_t size)
{
	if (space == KDUMP_MACHPHYSADDR && !coverage_holds(&dump->coverage, address, size))
		return false;
	return dump->library.kdump_read(dump->kdump, space, address, to, &size) == KDUMP_OK;
}

static bool translate(struct dump_file *dump, uint64_t address, uint64_t *physical)
{
	uint64_t table = dump->top_table;

	for (unsigned level = dump->table_levels; level--;) {
		uint64_t span = (uint64_t)PAGE << (level * X86_LEVEL_BITS);
		uint64_t index = address / span % BIT(X86_LEVEL_BITS);
		uint8_t bytes[8];

		if (!read_from(dump, KDUMP_MACHPHYSADDR, table + 8 * index, bytes, sizeof(bytes)))
			return false;
		uint64_t entry = ftrace_load(bytes, sizeof(bytes), false);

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
	kdump_addrspace_t space = dump->table_levels ? KDUMP_MACHPHYSADDR : KDUMP_KVADDR;

	if ((dump->table_levels && !translate(dump, address, &address)) ||
	    !read_from(dump, space, address, bytes, PAGE))
		return false;
	/* Where the coverage cannot tell, zeros from a cut file may be from past its end. */
	return !dump->image.cut || (dump->table_levels && dump->coverage.ranges.count) ||
	       memcmp(bytes, zeros, PAGE) != 0;
}

static const uint8_t *page_at(struct dump_file *dump, uint64_t address)
{
	struct cached_page *page = &dump->cache[address / PAGE % CACHED_PAGES];

	if (!page->known || page->address != address) {
		page->known = true;
		page->address = address;
		page->present = read_page(dump, address, page->bytes);
	}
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

	if (dump->kdump)
		dump->library.kdump_free(dump->kdump);
	if (dump->rebuilt_fd >= 0)
		close(dump->rebuilt_fd);
	VECTOR_FREE(dump->coverage.ranges);
	free(dump->vmcoreinfo);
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

static kdump_attr_value_t attribute(struct dump_file *dump, const char *key, kdump_attr_type_t type)
{
	kdump_attr_t found;

	if (dump->library.kdump_get_attr(dump->kdump, key, &found) != KDUMP_OK ||
	    found.type != type)
		return (kdump_attr_value_t){ 0 };
	return found.val;
}

static int open_library(struct dump_file *dump, int fd, struct error *err)
{
	/* A mapping would count as ktrail's memory, and fault where the file is cut. */
	static const kdump_attr_t never = { KDUMP_NUMBER, { .number = KDUMP_MMAP_NEVER } };
	struct kdump_library *library = &dump->library;

	if (library_load("libkdumpfile.so.10", "libkdumpfile10", FUNCTIONS(LIBRARY_NAME), library,
			 err) < 0)
		return -1;
	dump->kdump = library->kdump_new();
	if (!dump->kdump)
		return error_errno(err, "cannot set up libkdumpfile");
	library->kdump_set_attr(dump->kdump, KDUMP_ATTR_FILE_MMAP_POLICY, &never);
	if (library->kdump_open_fdset(dump->kdump, 1, &fd) != KDUMP_OK)
		return error_set(err, "the dump's header is damaged or cut short (%s)",
				 library->kdump_get_err(dump->kdump));
	kdump_blob_t *note = attribute(dump, "linux.vmcoreinfo.raw", KDUMP_BLOB).blob;

	if (!note && dump->image.cut)
		return error_set(err, "it has no VMCOREINFO, and is cut short");
	if (!note || !library->kdump_blob_size(note))
		return error_set(err, "it has no VMCOREINFO, which a kernel's dump needs to locate "
				      "its symbols (give QEMU -device vmcoreinfo, and load "
				      "qemu_fw_cfg in the guest)");
	dump->vmcoreinfo =
		memory_copy_text(library->kdump_blob_pin(note), library->kdump_blob_size(note));
	library->kdump_blob_unpin(note);
	return 0;
}

static int prepare_translation(struct dump_file *dump, struct error *err)
{
	static const kdump_attr_t is_linux = { KDUMP_STRING, { .string = "linux" } };
	struct kernel_image *image = &dump->image;
	uint64_t table = vmcoreinfo_number(image, "SYMBOL(init_top_pgt)");

	if (table) {
		/* Only x86-64 has this table, and QEMU's dumps may not name their machine. */
		image->machine = "x86_64";
		image->memory.abi = (struct ftrace_abi){ .long_size = 8, .x86 = true };
		dump->table_levels = vmcoreinfo_number(image, "NUMBER(pgtable_l5_enabled)") ? 5 : 4;
		dump->top_table =
			table - X86_KERNEL_MAP + vmcoreinfo_number(image, "NUMBER(phys_base)");
		dump->address_bits =
			X86_ADDRESS_BITS & ~vmcoreinfo_number(image, "NUMBER(sme_mask)");
	} else if (dump->library.kdump_set_attr(dump->kdump, KDUMP_ATTR_OSTYPE, &is_linux) !=
		   KDUMP_OK) {
		return error_set(err, "cannot translate its addresses (%s)",
				 dump->library.kdump_get_err(dump->kdump));
	}
	return 0;
}

static void describe(struct dump_file *dump)
{
	struct kernel_image *image = &dump->image;
	const char *machine = attribute(dump, KDUMP_ATTR_ARCH_NAME, KDUMP_STRING).string;

	image->vmcoreinfo = dump->vmcoreinfo;
	image->machine = machine ? machine : "unknown";
	image->memory.abi = (struct ftrace_abi){
		attribute(dump, KDUMP_ATTR_BYTE_ORDER, KDUMP_NUMBER).number == KDUMP_BIG_ENDIAN,
		attribute(dump, KDUMP_ATTR_PTR_SIZE, KDUMP_NUMBER).number == 4 ? 4 : 8,
		ftrace_machine_is_x86(image->machine) || !strcmp(image->machine, KDUMP_ARCH_IA32),
	};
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
	if (open_library(dump, fd, err) < 0)
		return NULL;
	describe(dump);
	return prepare_translation(dump, err) < 0 ? NULL : TAKE(image);
}
