/*
 * An input file or pipe, read through a window. Gzip and zstd wrappers are taken off on the way,
 * so offsets are those of the content. Nothing is mapped: memory does not grow with the file.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Compression and archives around one another. */
#define INPUT_LAYERS_MAX 5
/* All that a file unpacks to may be this much, and so many times what has been read of it. */
#define INPUT_UNPACKED_FREELY (256 << 20)
#define INPUT_UNPACKED_RATIO 500

/* Makes one input's content out of another's. The first member of its owner's state. */
struct input_reader {
	/* Returns 0 at the end, having set `failure` if that came too early. */
	size_t (*read)(struct input_reader *reader, char *to, size_t size, struct error *failure);
	void (*close)(struct input_reader *reader); /* optional */
};

struct input {
	char *name;      /* the path, or "standard input" */
	int fd;          /* for libraries; it holds the content only if `seekable` */
	bool seekable;   /* else a pipe or a compressed file */
	uint64_t size;   /* if seekable */
	uint64_t offset; /* of the next byte that input_peek gives */
	/* Why the content ended early (a read error, a damaged wrapper), or an empty text. */
	struct error failure;

	struct buffer window;
	size_t window_at;
	bool ended;
	/* If it is unpacked on the way: by what, out of what, and through how many layers in all.
	 */
	struct input_reader *reader;
	struct input *packed;
	unsigned layers;
	/* If it is a file: what has been read of it, and unpacked from that. */
	uint64_t bytes_read, bytes_unpacked;
	bool refused;
};

/* "-" is standard input. */
struct input *input_open(const char *path, struct error *err);
/* An input with a copy of these bytes as its content. */
struct input *input_from_memory(const void *data, size_t size, struct error *err);
/* What the reader makes of `packed`, which outlives it. `layers` is how many the reader takes off.
 */
struct input *input_unpacking(struct input *packed, struct input_reader *reader, const char *name,
			      unsigned layers);
void input_close(struct input *in);
DEFINE_AUTO(input_close, struct input)

/* Ends the input, and all else that comes out of its file, for being past a limit. */
PRINTF_LIKE(2, 3) void input_refuse(struct input *in, const char *format, ...);
/* Whether that is why it ended. It is an error then, and no damage. */
bool input_is_refused(const struct input *in);
/* Whether reading on would give something, or the end, within `timeout_ms`. */
bool input_is_ready(const struct input *in, int timeout_ms);

struct cursor input_fill(struct input *in, size_t size);

/*
 * At least the next `size` bytes, fewer only at the end of the input, and often many more. They
 * are not consumed, and stay in place until the next peek or seek.
 */
static inline struct cursor input_peek(struct input *in, size_t size)
{
	size_t held = in->window.size - in->window_at;

	if (UNLIKELY(held < size || !held))
		return input_fill(in, size);
	return cursor_over(in->window.data + in->window_at, held);
}

/* Consumes bytes that the last peek gave. */
static inline void input_consume(struct input *in, size_t size)
{
	in->window_at += size;
	in->offset += size;
}

/* Moves to `offset`; only forwards unless the input is seekable. Returns false past the end. */
bool input_seek(struct input *in, uint64_t offset);
/* Reads from a seekable input without moving. Returns how much there was. */
size_t input_read_at(struct input *in, uint64_t offset, void *to, size_t size);
/* Copies a pipe or a compressed file to an unnamed temporary file, before anything is consumed. */
int input_make_seekable(struct input *in, struct error *err);
/* An unnamed file in $TMPDIR or /var/tmp. */
int temporary_file(struct error *err);
