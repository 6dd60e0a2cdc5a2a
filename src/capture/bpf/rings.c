/* Sizes and maps the rings, and begins and ends each pass over them. */
#include "capture/bpf/rings.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/textfile.h"

#define RING_MIN (8 << 10)
#define RING_MAX (256 << 20) /* the verifier allows no larger offsets into a map's value */

/* Offline CPUs count. Those that are merely possible do not: a virtual machine has hundreds. */
static unsigned present_cpus(void)
{
	AUTO_VALUE(buffer_free) struct buffer list = { 0 };
	struct error ignored;

	if (textfile_read(AT_FDCWD, "/sys/devices/system/cpu/present", &list, &ignored) < 0)
		return (unsigned)MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
	const char *last = list.data + list.size;

	while (last > list.data && last[-1] != '-' && last[-1] != ',')
		last--;
	return (unsigned)strtoul(last, NULL, 10) + 1;
}

void rings_plan(uint64_t budget_bytes, struct settings *settings)
{
	settings->ring_count = present_cpus();
	settings->ring_bytes = RING_MAX;
	while (settings->ring_bytes > RING_MIN &&
	       settings->ring_bytes > budget_bytes / settings->ring_count)
		settings->ring_bytes /= 2;
}

int rings_map(struct rings *rings, int map_fd, const struct settings *settings, struct error *err)
{
	size_t stride = ring_stride(settings->ring_bytes), size = stride * settings->ring_count;
	char *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);

	if (mapping == MAP_FAILED)
		return error_errno(err, "mapping the buffers (try a smaller --buffer)");
	*rings = (struct rings){
		.all = NEW_ARRAY(struct ring, settings->ring_count),
		.count = settings->ring_count,
		.mask = settings->ring_bytes - 1,
		.secret = settings->secret,
		.mapping = mapping,
		.mapping_size = size,
	};
	for (unsigned i = 0; i < rings->count; i++) {
		rings->all[i].header = (struct ring_header *)(mapping + i * stride);
		rings->all[i].bytes = (const char *)(rings->all[i].header + 1);
		rings->all[i].index = i;
	}
	return 0;
}

void rings_unmap(struct rings *rings)
{
	if (rings->mapping)
		munmap(rings->mapping, rings->mapping_size);
	free(rings->all);
	merge_free(&rings->order);
	*rings = (struct rings){ 0 };
}

void rings_begin(struct rings *rings, int64_t limit)
{
	rings->limit = limit;
	rings->order.heap.count = 0;
	for (unsigned i = 0; i < rings->count; i++) {
		struct ring *ring = &rings->all[i];

		ring->head = __atomic_load_n(&ring->header->head, __ATOMIC_ACQUIRE);
		ring_look(rings, ring);
		if (ring->next)
			merge_add(&rings->order, &ring->key);
	}
}

void rings_release(struct rings *rings)
{
	for (unsigned i = 0; i < rings->count; i++) {
		struct ring *ring = &rings->all[i];

		if (ring->header->tail != ring->position)
			__atomic_store_n(&ring->header->tail, ring->position, __ATOMIC_RELEASE);
	}
}
