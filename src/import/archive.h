/*
 * Archives and compressed streams, through libarchive. A member is only ever read as an input, so
 * its name means nothing to the file system.
 */
#pragma once

#include "base/input.h"

struct archive_file;

/*
 * Returns 1 and an archive that borrows the input; or 0, having consumed nothing, if the input is
 * neither an archive nor compressed; or -1.
 */
int archive_file_open(struct input *in, struct archive_file **opened, struct error *err);
void archive_file_close(struct archive_file *file);
DEFINE_AUTO(archive_file_close, struct archive_file)

/* Whether it is one compressed stream, which has no members. */
bool archive_file_is_stream(const struct archive_file *file);
/* That stream's content. It takes over the archive and its input. */
struct input *archive_file_stream(struct archive_file *file);

/*
 * Gives the next regular member, named ARCHIVE/MEMBER. Close it, or make it seekable, before the
 * next call. Returns 1, or 0 at the end, or -1.
 */
int archive_file_next(struct archive_file *file, struct input **member, struct error *err);
