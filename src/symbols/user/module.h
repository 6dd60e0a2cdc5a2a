/*
 * A module is one version of a file that processes run code from. It is opened as soon as a
 * process maps it, while that is still possible, and read only once a stack goes through it.
 */
#pragma once

#include <sys/stat.h>

#include "base/map.h"
#include "symbols/user/code_names.h"
#include "symbols/user/unwind_rule.h"

/* What tells a file from whatever had its name, or its inode, before or after. */
struct file_version {
	uint64_t inode, size;
	int64_t modified_ns;
};

struct file_version file_version_of(const struct stat *status);

/* An address in a module that some stack has had. */
struct code_site {
	struct module *module;
	uint64_t offset;          /* in the file, as the stack had it */
	uint64_t address;         /* of the instruction in question, in the file's tables; or 0 */
	struct unwind_rule *rule; /* or NULL */
	bool may_guess;           /* without a rule, the frame pointer is worth a try */
	bool is_return_address;

	/* The namer's, until its ticket has been served. */
	struct code_name_list names;
	uint64_t ticket;

	/* The unwinder's: its frame without names, good as long as `sweeps` is current. */
	uint32_t frame, sweeps;
};

struct module {
	char *path; /* as its first process saw it */
	struct file_version version;
	struct file_origin origin;
	int fd; /* or -1, if it could not be opened */
	bool is_vdso;
	size_t users;       /* mappings */
	int64_t unused_for; /* how long it has had none */

	bool loaded;
	struct elf_file file;
	char *build_id;
	struct go_table go;
	Dwarf_CFI *cfi;
	Dwarf *debug_frames;
	struct map sites;

	struct code_names *names; /* the namer's */
};

/* Takes the descriptor over. */
struct module *module_create(const char *path, int fd, const pid_t pids[FILE_OWNERS]);
void module_destroy(struct module *module);

/* The site at an offset, which is added if it is new. It lives as long as the module. */
struct code_site *module_site(struct module *module, uint64_t offset, bool is_return_address);
/* Fills in a site's names. It shares nothing that changes with module_site. */
void module_name_site(struct code_site *site);
