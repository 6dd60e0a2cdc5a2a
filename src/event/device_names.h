/* Turns what a user calls a device into its number, and back. */
#pragma once

#include "event/trace.h"

/*
 * Takes "MAJOR,MINOR" or "MAJOR:MINOR", a name that the trace knows ("sda", "/dev/sda"), or else
 * a device or any path on this machine.
 */
int device_parse(const struct trace *trace, const char *text, uint64_t *device, struct error *err);
/* The same for -d. Events name whole disks, so a partition stands for its disk, with a warning. */
int device_parse_disk(struct trace *trace, const char *text, uint64_t *disk, struct error *err);
/* The name that the trace has for a device, or NULL. */
const char *device_name(const struct trace *trace, uint64_t device);
/* The same, or else "MAJOR,MINOR". */
string_id device_label(struct trace *trace, uint64_t device);
