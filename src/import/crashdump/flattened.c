/* Copies each piece to its place. */
#include "import/crashdump/flattened.h"

#include <inttypes.h>
#include <unistd.h>

#define HEADER_SIZE 4096
#define PIECE_HEADER_SIZE 16
#define OFFSET_MAX (UINT64_C(1) << 48)
#define COPY_BYTES (256 << 10)

/* Returns 1 if the input ends first. */
static int copy_piece(struct input *in, int fd, uint64_t offset, uint64_t size, struct error *err)
{
	while (size) {
		struct cursor next = input_peek(in, MIN(size, COPY_BYTES));

		if (!cursor_left(&next))
			return 1;
		ssize_t written = pwrite(fd, next.at, MIN(cursor_left(&next), size), (off_t)offset);

		if (written <= 0)
			return error_errno(err, "cannot unflatten it into a temporary file (set "
						"TMPDIR, or use makedumpfile -R)");
		input_consume(in, (size_t)written);
		offset += (uint64_t)written;
		size -= (uint64_t)written;
	}
	return 0;
}

static int copy_pieces(struct input *in, int fd, struct error *err)
{
	int result = !input_seek(in, HEADER_SIZE);

	while (!result) {
		struct cursor head = input_peek(in, PIECE_HEADER_SIZE);
		uint64_t offset, size;

		head.big_endian = true;
		if (!cursor_u64(&head, &offset) || !cursor_u64(&head, &size))
			return 1;
		if (offset == UINT64_MAX)
			return 0;
		if (offset > OFFSET_MAX || size > OFFSET_MAX)
			return error_set(
				err, "the piece at byte %" PRIu64 " has an absurd size or place",
				in->offset);
		input_consume(in, PIECE_HEADER_SIZE);
		result = copy_piece(in, fd, offset, size, err);
	}
	return result;
}

int flattened_rebuild(struct input *in, bool *cut, struct error *err)
{
	int fd = temporary_file(err);

	if (fd < 0)
		return -1;
	int result = copy_pieces(in, fd, err);

	*cut = result > 0;
	if (result >= 0)
		return fd;
	close(fd);
	return -1;
}
