/* ktracedump, for ktracer's -D, -w and -g. */
#pragma once

#include <time.h>

int ktracedump_main(int argc, char **argv);

struct date_text {
	char text[64];
};

/* As date(1) writes it. */
struct date_text date_text(time_t when);
