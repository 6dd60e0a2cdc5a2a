/* The ready-made function lists of ktracer: the subsystems of -l, and the key functions of -L. */
#pragma once

#include "capture/ftrace/functions.h"

int ktracer_add_library(struct function_list *list, const char *name, struct error *err);
int ktracer_add_key_functions(struct function_list *list, struct error *err);
