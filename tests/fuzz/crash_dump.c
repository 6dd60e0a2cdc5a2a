/*
 * The walk through a crashed kernel's memory. The input is VMCOREINFO, a NUL, and the memory from
 * the start of the kernel's image on; the file formats around that are libkdumpfile's to parse.
 */
#include "import/crashdump/crashdump.h"
#include "import/crashdump/image.h"
#include "support/drain.h"

#define BASE UINT64_C(0xffffffff80000000)
#define PAGE 4096

/* They are absent from a build without crash-dump support. */
#pragma weak crashdump_image_open
#pragma weak crashdump_image_functions

struct flat_image {
	struct kernel_image image;
	struct cursor bytes;
};

/* As in a dump, the last page is whole. */
static bool flat_read(struct kernel_memory *memory, uint64_t address, void *to, size_t size)
{
	struct cursor in = CONTAINER_OF(memory, struct flat_image, image.memory)->bytes;

	if (!cursor_skip(&in, address - BASE) || size > cursor_left(&in) + PAGE)
		return false;
	memset(to, 0, size);
	return cursor_copy(&in, to, MIN(size, cursor_left(&in)));
}

static void flat_close(struct kernel_image *image)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct flat_image flat = {
		{ { flat_read, .abi = { .long_size = 8, .arch = &arch_x86 } },
		  "fuzz",
		  "",
		  "x86_64",
		  .close = flat_close },
		cursor_over(data, size),
	};

	if (!crashdump_image_open || !cursor_string(&flat.bytes, &flat.image.vmcoreinfo))
		return 0;
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO_VALUE(buffer_free) struct buffer names = { 0 };
	struct flat_image again = flat;
	struct error err;

	drain_source(crashdump_image_open(&flat.image, trace, &(struct import_options){ 0 }, &err));
	crashdump_image_functions(&again.image, NULL, &names, &err);
	return 0;
}
