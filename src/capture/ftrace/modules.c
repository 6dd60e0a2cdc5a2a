/* Reads /proc/modules and the lists that depmod keeps. */
#include "capture/ftrace/modules.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/utsname.h>

#include "base/textfile.h"

void module_name_normalise(char *name)
{
	/* A '-' in brackets is a glob's range. */
	for (bool bracketed = false; *name; name++) {
		bracketed = *name == '[' || (bracketed && *name != ']');
		if (*name == '-' && !bracketed)
			*name = '_';
	}
}

/* Each line begins with a path such as kernel/fs/nfs/nfs.ko.xz. */
static struct strings modules_listed(const char *list, const char *glob)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct strings names = { 0 };
	struct utsname kernel;
	struct error ignored;

	uname(&kernel);
	AUTO(free) char *path = memory_format("/lib/modules/%s/%s", kernel.release, list);

	if (textfile_read(AT_FDCWD, path, &text, &ignored) < 0)
		return names;
	for (char *rest = text.data, *line; (line = next_line(&rest));) {
		char *name = basename(strsep(&line, ":"));

		name[strcspn(name, ".")] = '\0';
		module_name_normalise(name);
		if (!fnmatch(glob, name, 0))
			*VECTOR_ADD(names) = memory_copy_string(name);
	}
	return names;
}

struct strings modules_installed(const char *glob)
{
	return modules_listed("modules.dep", glob);
}

struct strings modules_built_in(const char *glob)
{
	return modules_listed("modules.builtin", glob);
}

/* The kernel's line is "NAME SIZE USERS USED_BY STATE ADDRESS", and the users change freely. */
void modules_layout(struct buffer *layout)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error ignored;

	layout->size = 0;
	textfile_read(AT_FDCWD, "/proc/modules", &text, &ignored);
	for (char *rest = text.data, *line; (line = next_line(&rest));) {
		const char *words[6];

		for (size_t i = 0; i < ARRAY_COUNT(words); i++)
			words[i] = strsep(&line, " ");
		if (words[5])
			buffer_printf(layout, "%s %s %s %s\n", words[0], words[1], words[4],
				      words[5]);
	}
	buffer_string(layout);
}
