/* Loads the libraries. */
#include "symbols/user/libdw.h"

struct libdw libdw;
struct liblzma liblzma;

int libdw_load(struct error *err)
{
	elf_version(EV_CURRENT);
	if (library_load("libdw.so.1", "libdw1", LIBDW_FUNCTIONS(LIBRARY_NAME), &libdw, err) < 0)
		return -1;
	return library_load("liblzma.so.5", "liblzma5", LIBLZMA_FUNCTIONS(LIBRARY_NAME), &liblzma,
			    err);
}
