/* Reads small files whole, as those of /proc and /sys must be. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Replaces the buffer's content with the file's, followed by an uncounted NUL. */
int textfile_read(int folder_fd, const char *path, struct buffer *content, struct error *err);
