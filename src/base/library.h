/*
 * Shared libraries that are loaded only by the command that needs them. Linking them, with all
 * that they link, would add milliseconds to the start of every other command.
 *
 *	#define FUNCTIONS(X) X(curl_easy_init) X(curl_easy_cleanup)
 *	struct curl_library { FUNCTIONS(LIBRARY_MEMBER) };
 *	library_load("libcurl.so.4", "libcurl4", FUNCTIONS(LIBRARY_NAME), &curl, err);
 *
 * The static build can load nothing. It compiles the users of the libraries that it has with
 * LIBRARIES_LINKED, which makes the same lines take the functions from the linker. For the others,
 * those of the optional features, library_load fails and says why.
 */
#pragma once

#include "base/error.h"

#define LIBRARY_MEMBER(function) __typeof__(function) *function;
#ifdef LIBRARIES_LINKED
#define LIBRARY_NAME(function) function,
#else
#define LIBRARY_NAME(function) #function "\0"
#endif

/*
 * Fills a struct of function pointers. Each of `names` ends in a NUL, and an empty one ends the
 * list. `package` is Debian's, for the error. The library stays for the life of the process.
 */
int library_load(const char *file, const char *package, const char *names, void *functions,
		 struct error *err);

#ifdef LIBRARIES_LINKED
#define library_load(file, package, names, functions, err)                                         \
	(*(functions) = (__typeof__(*(functions))){ names }, 0)
#endif
