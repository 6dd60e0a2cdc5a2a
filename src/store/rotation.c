/* Keeps the list of parts, oldest first. Without --keep nothing is ever removed. */
#include "store/rotation.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/lock.h"
#include "store/part_names.h"

struct finished_part {
	uint64_t number, bytes, events;
};

struct rotation {
	char *path;
	struct ktr_limits limits;
	VECTOR(struct finished_part) parts;
	uint64_t open_number;
	uint64_t bytes;      /* of `parts` */
	uint64_t most_bytes; /* that it has ever held, with the open part */
	uint64_t removed_events;
};

DEFINE_AUTO(rotation_destroy, struct rotation)

void rotation_advance(struct rotation *rotation, uint64_t bytes, uint64_t events)
{
	if (rotation->limits.keep_files || rotation->limits.keep_bytes)
		*VECTOR_ADD(rotation->parts) =
			(struct finished_part){ rotation->open_number, bytes, events };
	rotation->bytes += bytes;
	rotation->open_number++;
}

struct rotation *rotation_create(const char *path, const struct ktr_limits *limits,
				 struct error *err)
{
	AUTO(rotation_destroy) struct rotation *rotation = NEW(struct rotation);
	AUTO_VALUE(part_numbers_free) struct part_numbers earlier = parts_on_disk(path);

	rotation->path = memory_copy_string(path);
	rotation->limits = *limits;
	rotation->open_number = 1;
	for (size_t i = 0; i < earlier.all.count; i++) {
		AUTO(free) char *name = part_path(path, earlier.all.items[i]);
		struct stat status;

		if (path_is_locked(name)) {
			error_set(err,
				  "another ktrail is recording to %s (give this one its own -o)",
				  name);
			return NULL;
		}
		rotation->open_number = earlier.all.items[i];
		if (lstat(name, &status) == 0 && S_ISREG(status.st_mode))
			rotation_advance(rotation, (uint64_t)status.st_size, 0);
		else
			rotation->open_number++;
	}
	return TAKE(rotation);
}

void rotation_destroy(struct rotation *rotation)
{
	VECTOR_FREE(rotation->parts);
	free(rotation->path);
	free(rotation);
}

char *rotation_open_path(const struct rotation *rotation)
{
	return part_path(rotation->path, rotation->open_number);
}

static int remove_oldest(struct rotation *rotation, struct error *err)
{
	struct finished_part *oldest = rotation->parts.items;
	AUTO(free) char *name = part_path(rotation->path, oldest->number);

	if (unlink(name) < 0 && errno != ENOENT)
		return error_errno(err, "cannot remove %s", name);
	rotation->bytes -= oldest->bytes;
	rotation->removed_events += oldest->events;
	memmove(oldest, oldest + 1, --rotation->parts.count * sizeof(*oldest));
	return 0;
}

static bool holds_too_much(const struct rotation *rotation, uint64_t open_bytes)
{
	const struct ktr_limits *limits = &rotation->limits;

	return (limits->keep_files && rotation->parts.count >= limits->keep_files) ||
	       (limits->keep_bytes && rotation->bytes + open_bytes > limits->keep_bytes);
}

int rotation_prune(struct rotation *rotation, uint64_t open_bytes, struct error *err)
{
	while (rotation->parts.count && holds_too_much(rotation, open_bytes))
		if (remove_oldest(rotation, err) < 0)
			return -1;
	return 0;
}

/*
 * Whoever fills the disk may take all that is freed, and the parts that show who that was would
 * go one after the other. So they give way only while half of them are left.
 */
bool rotation_give_way(struct rotation *rotation, uint64_t open_bytes)
{
	uint64_t held = rotation->bytes + open_bytes;
	struct error ignored;

	rotation->most_bytes = MAX(rotation->most_bytes, held);
	return rotation->parts.count && held > rotation->most_bytes / 2 &&
	       remove_oldest(rotation, &ignored) == 0;
}

uint64_t rotation_removed_events(const struct rotation *rotation)
{
	return rotation->removed_events;
}
