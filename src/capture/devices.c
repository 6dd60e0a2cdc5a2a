/* Asks sysfs and the mount table about block devices. */
#include "capture/devices.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/textfile.h"
#include "capture/diskstats.h"

#define SYSFS_PATH_MAX (NAME_MAX + 128)

static uint32_t from_stat(dev_t device)
{
	return (uint32_t)device_number(major(device), minor(device));
}

/* "MAJOR:MINOR" or "MAJOR,MINOR", up to white space; 0 if it is neither. */
static uint32_t parse_number(const char *text)
{
	char *end;
	unsigned long high = strtoul(text, &end, 10), low;

	if (end == text || (*end != ':' && *end != ','))
		return 0;
	text = end + 1;
	low = strtoul(text, &end, 10);
	if (end == text || (unsigned char)*end > ' ' || high >= 1 << 12 || low >= 1 << 20)
		return 0;
	return (uint32_t)device_number((uint32_t)high, (uint32_t)low);
}

static uint32_t read_number(const char *path)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error ignored;

	return textfile_read(AT_FDCWD, path, &text, &ignored) < 0 ? 0 : parse_number(text.data);
}

static const char *in_sysfs(char path[SYSFS_PATH_MAX], uint32_t device, const char *entry)
{
	snprintf(path, SYSFS_PATH_MAX, "/sys/dev/block/%u:%u%s", device_major(device),
		 device_minor(device), entry);
	return path;
}

static bool device_has(uint32_t device, const char *entry)
{
	char path[SYSFS_PATH_MAX];

	return !access(in_sysfs(path, device, entry), F_OK);
}

bool devices_contain(const struct device_list *list, uint32_t device)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i] == device)
			return true;
	return false;
}

static void add(struct device_list *list, uint32_t device)
{
	if (device && !devices_contain(list, device))
		*VECTOR_ADD(*list) = device;
}

/* Adds the number in each file that matches. */
static void add_matches(struct device_list *list, const char *pattern)
{
	glob_t files;

	if (glob(pattern, 0, NULL, &files))
		return;
	for (size_t i = 0; i < files.gl_pathc; i++)
		add(list, read_number(files.gl_pathv[i]));
	globfree(&files);
}

uint32_t device_disk(uint32_t device)
{
	char path[SYSFS_PATH_MAX];

	return device_has(device, "/partition") ? read_number(in_sysfs(path, device, "/../dev"))
						: device;
}

void devices_add_holders(uint32_t device, struct device_list *list)
{
	char path[SYSFS_PATH_MAX];

	for (size_t next = list->count;; device = list->items[next++]) {
		add_matches(list, in_sysfs(path, device, "/holders/*/dev"));
		add_matches(list, in_sysfs(path, device, "/*/holders/*/dev"));
		if (next == list->count)
			return;
	}
}

uint64_t device_identity(uint32_t device)
{
	char path[SYSFS_PATH_MAX];
	struct stat about;

	return stat(in_sysfs(path, device, ""), &about) < 0 ? 0 : about.st_ino;
}

uint64_t device_queue_setting(uint32_t disk, const char *name, uint64_t otherwise)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	char path[SYSFS_PATH_MAX], entry[NAME_MAX];
	struct error ignored;

	snprintf(entry, sizeof(entry), "/queue/%s", name);
	if (textfile_read(AT_FDCWD, in_sysfs(path, disk, entry), &text, &ignored) < 0)
		return otherwise;
	return strtoull(text.data, NULL, 10);
}

/* A path of a multipath disk is in no folder under its number. */
static char *hidden_name(uint32_t device)
{
	AUTO_VALUE(diskstats_free) struct diskstats table = { 0 };
	const struct diskstats_line *line;

	diskstats_read(&table);
	line = diskstats_find(&table, device);
	return line ? memory_copy_string(line->name) : NULL;
}

char *device_kernel_name(uint32_t device)
{
	char path[SYSFS_PATH_MAX], link[PATH_MAX] = "";

	if (readlink(in_sysfs(path, device, ""), link, sizeof(link) - 1) <= 0)
		return hidden_name(device);
	return memory_copy_string(basename(link));
}

void device_note_name(struct trace *trace, uint32_t device)
{
	AUTO(free) char *name = device_kernel_name(device);
	char key[32];

	snprintf(key, sizeof(key), "device.%u,%u", device_major(device), device_minor(device));
	if (name)
		trace_set_fact(trace, key, name);
}

/* The device that a path's mount was made from, for a file system whose own number is made up. */
static uint32_t mount_source(const char *path)
{
	AUTO_VALUE(buffer_free) struct buffer table = { 0 };
	struct error ignored;
	struct statx about;
	struct stat node;
	char *rest;

	if (statx(AT_FDCWD, path, 0, STATX_MNT_ID, &about) < 0 ||
	    textfile_read(AT_FDCWD, "/proc/self/mountinfo", &table, &ignored) < 0)
		return 0;
	for (char *line = strtok_r(table.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		char *type = strstr(line, " - ");
		char *source = type ? strchr(type + 3, ' ') : NULL;

		if (!source || strtoull(line, NULL, 10) != about.stx_mnt_id)
			continue;
		source++;
		source[strcspn(source, " ")] = '\0';
		return !stat(source, &node) && S_ISBLK(node.st_mode) ? from_stat(node.st_rdev) : 0;
	}
	return 0;
}

static void add_btrfs_siblings(struct device_list *list, uint32_t device)
{
	AUTO(free) char *name = device_kernel_name(device);
	char pattern[PATH_MAX];
	glob_t places;

	snprintf(pattern, sizeof(pattern), "/sys/fs/btrfs/*/devices/%s", name ? name : "");
	if (!name || glob(pattern, 0, NULL, &places))
		return;
	*strrchr(places.gl_pathv[0], '/') = '\0';
	snprintf(pattern, sizeof(pattern), "%s/*/dev", places.gl_pathv[0]);
	globfree(&places);
	add_matches(list, pattern);
}

static int resolve_path(const char *path, const struct stat *about, struct device_list *list,
			struct error *err)
{
	uint32_t device = from_stat(S_ISBLK(about->st_mode) ? about->st_rdev : about->st_dev);

	if (!device_major(device)) {
		device = mount_source(path);
		add_btrfs_siblings(list, device);
	}
	if (!device_has(device, ""))
		return error_set(err, "%s is not a block device, nor on one", path);
	add(list, device);
	return 0;
}

static int resolve(const char *word, struct device_list *list, struct error *err)
{
	uint32_t device = parse_number(word);
	char path[SYSFS_PATH_MAX];
	struct stat about;

	snprintf(path, sizeof(path), "/sys/class/block/%s/dev", word);
	if (!device && !strchr(word, '/'))
		device = read_number(path);
	if (device && device_has(device, "")) {
		add(list, device);
		return 0;
	}
	if (stat(word, &about) < 0)
		return error_errno(err, "cannot find the device %s", word);
	return resolve_path(word, &about, list, err);
}

int devices_resolve(const struct words *words, struct device_list *list, struct error *err)
{
	for (size_t i = 0; i < words->count; i++)
		if (resolve(words->items[i], list, err) < 0)
			return -1;
	return 0;
}
