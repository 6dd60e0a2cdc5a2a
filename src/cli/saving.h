/* The recording that a reading command writes for --save. */
#pragma once

#include "cli/reading.h"
#include "store/writer.h"

/* A zeroed one saves nothing. */
struct saving {
	struct output *out;
	struct ktr_writer *writer;
};

/* Refuses a path that is an input or the command's output. The file appears at saving_finish. */
int saving_open(struct saving *saving, struct reading *reading, const char *path,
		struct error *err);
int saving_finish(struct saving *saving, struct error *err);
/* Removes a file that was not finished. */
void saving_close(struct saving *saving);
