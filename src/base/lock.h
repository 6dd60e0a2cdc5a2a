/*
 * Marks a file as being recorded to, so that a second writer keeps off and a reader knows why it
 * has no end. The mark goes with the descriptor, and so with a recorder that is killed.
 */
#pragma once

#include "base/language.h"

/* A file system without locks goes without. */
void file_lock(int fd);
bool file_is_locked(int fd);
/* The same for the regular file under this name, if there is one. */
bool path_is_locked(const char *path);
