/* The prompt of `ktrail sql`, with line editing, history and completion. */
#pragma once

#include "sql/session.h"

/* Returns when the user leaves. A statement's error is printed, and the prompt goes on. */
int sql_prompt(struct session *session, struct dataset *dataset, struct error *err);
