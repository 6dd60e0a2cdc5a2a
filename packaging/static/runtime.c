/* Keeps the static build from loading the libraries of whatever machine it is copied to. */
#undef LIBRARIES_LINKED
#include <errno.h>
#include <iconv.h>
#include <nss.h>

#include "base/library.h"

int library_load(const char *file, const char *package, const char *names, void *functions,
		 struct error *err)
{
	return error_set(err,
			 "this static build of ktrail leaves out %s, which is needed here (use the "
			 "packaged ktrail, on any machine)",
			 file);
}

/* The C library's converters are modules too. */
iconv_t iconv_open(const char *to, const char *from)
{
	errno = ENOTSUP;
	return (iconv_t)-1;
}

/* nsswitch.conf may name modules that were made for another C library. */
__attribute__((constructor)) static void look_up_names_in_files(void)
{
	static const char *const databases[] = { "passwd", "group", "initgroups" };

	for (size_t i = 0; i < ARRAY_COUNT(databases); i++)
		__nss_configure_lookup(databases[i], "files");
}
