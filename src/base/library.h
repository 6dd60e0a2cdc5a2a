/*
 * Shared libraries that are loaded only by the command that needs them. Linking them, with all
 * that they link, would add milliseconds to the start of every other command.
 *
 *	#define FUNCTIONS(X) X(curl_easy_init) X(curl_easy_cleanup)
 *	struct curl_library { FUNCTIONS(LIBRARY_MEMBER) };
 *	library_load("libcurl.so.4", "libcurl4", FUNCTIONS(LIBRARY_NAME), &curl, err);
 */
#pragma once

#include "base/error.h"

#define LIBRARY_MEMBER(function) __typeof__(function) *function;
#define LIBRARY_NAME(function) #function "\0"

/*
 * Fills a struct of function pointers. Each of `names` ends in a NUL, and an empty one ends the
 * list. `package` is Debian's, for the error. The library stays for the life of the process.
 */
int library_load(const char *file, const char *package, const char *names, void *functions,
		 struct error *err);
