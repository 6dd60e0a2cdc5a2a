/* Finds the user behind sudo. */
#include "base/caller.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"

static bool id_from_environment(const char *name, uint64_t *id)
{
	const char *text = getenv(name);

	return text && parse_uint(text, id) && *id < UINT32_MAX;
}

struct caller caller_identity(void)
{
	uint64_t uid, gid;

	if (geteuid() == 0 && id_from_environment("SUDO_UID", &uid) &&
	    id_from_environment("SUDO_GID", &gid))
		return (struct caller){ (uid_t)uid, (gid_t)gid, true };
	return (struct caller){ getuid(), getgid(), false };
}
