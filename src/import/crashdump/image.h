/* A crashed kernel: its memory by virtual address, and the note that it left for its readers. */
#pragma once

#include "base/input.h"
#include "ftrace/kernel_memory.h"

struct kernel_image {
	struct kernel_memory memory;
	const char *name;       /* for messages */
	const char *vmcoreinfo; /* lines of KEY=VALUE */
	const char *machine;
	bool cut; /* the file ends early */
	void (*close)(struct kernel_image *image);
};

/* Opens an ELF vmcore, or makedumpfile's or QEMU's forms. The input outlives the image. */
struct kernel_image *dump_file_open(struct input *in, struct error *err);
bool dump_file_recognises(struct input *in);

static inline void kernel_image_close(struct kernel_image *image)
{
	image->close(image);
}
DEFINE_AUTO(kernel_image_close, struct kernel_image)

/* The rest of the line after "KEY=", or an empty text. */
struct cursor vmcoreinfo_text(const struct kernel_image *image, const char *key);
/* 0 if the key is missing. "SYMBOL(name)" is in hexadecimal, and any other in C's notation. */
uint64_t vmcoreinfo_number(const struct kernel_image *image, const char *key);
/* Why memory may be missing, to end a message with. */
const char *kernel_image_excuse(const struct kernel_image *image);
