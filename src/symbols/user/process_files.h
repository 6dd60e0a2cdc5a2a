/* Opens files that a traced process names. It may have put anything in their place. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

/* Each gives a descriptor for reading and fills in `status`, or -1 unless it is a regular file. */

/* Follows one of the links in /proc/PID. */
int open_process_link(pid_t pid, const char *link, struct stat *status);
/* Resolves a path inside the process's root; with pid 0, inside our own. */
int open_in_root(pid_t pid, const char *path, struct stat *status);
/* The same, but the path must have no symbolic link. */
int open_in_root_directly(pid_t pid, const char *path, struct stat *status);
