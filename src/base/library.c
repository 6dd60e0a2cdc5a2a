/* Loads a shared library and finds its functions. */
#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

int library_load(const char *file, const char *package, const char *names, void *functions,
		 struct error *err)
{
	void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
	char *member = functions;

	if (!library)
		return error_set(err, "%s (install the package %s)", dlerror(), package);
	for (const char *name = names; *name; name += strlen(name) + 1) {
		void *function = dlsym(library, name);

		if (!function)
			return error_set(err, "%s lacks %s (upgrade the package %s)", file, name,
					 package);
		memcpy(member, &function, sizeof(function));
		member += sizeof(function);
	}
	return 0;
}
