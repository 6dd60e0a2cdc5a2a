/* For workloads whose every step must succeed, or else their known answer is wrong. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define MUST(condition)                                                                            \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			perror(#condition);                                                        \
			exit(1);                                                                   \
		}                                                                                  \
	} while (0)

static inline long number_in(const char *text)
{
	return strtol(text, NULL, 0);
}
