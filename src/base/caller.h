/* Who ktrail works for: under sudo, the user who called it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct caller {
	uid_t uid;
	gid_t gid;
	bool through_sudo;
};

struct caller caller_identity(void);
