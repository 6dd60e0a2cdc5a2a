/* The kernel's modules: those that it could load, and where those that it has loaded lie. */
#pragma once

#include "capture/ftrace/files.h"

/* Waiting for a module costs the kernel a search of all its functions. */
#define AWAITED_MODULES_MAX 32

/* The kernel writes '_' for the '-' in a module's file name. */
void module_name_normalise(char *name);
/* The names that match a glob, from the lists under /lib/modules. */
struct strings modules_installed(const char *glob);
struct strings modules_built_in(const char *glob);

/*
 * One line "NAME SIZE STATE ADDRESS" for each loaded module. It changes when one comes or goes, and
 * when one has started and frees the code for that, whose addresses the next may get.
 */
void modules_layout(struct buffer *layout);
