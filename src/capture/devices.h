/* The running system's block devices. Numbers are as device_number() makes them. */
#pragma once

#include "event/trace.h"

struct device_list {
	uint32_t *items;
	size_t count, capacity;
};

/*
 * Adds the devices that the words mean: a node, a name under /sys/class/block, "MAJOR,MINOR", or
 * any path on a file system, which for Btrfs may be several devices.
 */
int devices_resolve(const struct words *words, struct device_list *list, struct error *err);
bool devices_contain(const struct device_list *list, uint32_t device);

/* The whole disk of a partition; any other device is its own. */
uint32_t device_disk(uint32_t device);
/* Adds the dm and md devices that are stacked on a device or on its partitions, at any height. */
void devices_add_holders(uint32_t device, struct device_list *list);

/* A number that changes when the device is removed and another takes its place; 0 if it is gone. */
uint64_t device_identity(uint32_t device);
/* The number in one of the files of a disk's `queue` folder in sysfs, or else `otherwise`. */
uint64_t device_queue_setting(uint32_t disk, const char *name, uint64_t otherwise);

/* The kernel's own name, such as "sda1" or "dm-0", to be freed; NULL if there is no such device. */
char *device_kernel_name(uint32_t device);
/* Stores the device's name as a fact of the trace, if it has one. */
void device_note_name(struct trace *trace, uint32_t device);
