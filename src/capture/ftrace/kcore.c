/* /proc/kcore is an ELF core file, whose segments are the kernel's address ranges. */
#include "capture/ftrace/kcore.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#define KCORE "/proc/kcore"
#define PHYSICAL "/dev/mem"

struct kcore {
	struct kernel_memory memory;
	int fd;
	ElfW(Phdr) * segments;
	size_t count;
	struct {
		int fd;
		uint64_t address, size, physical;
	} reserved;
};

static bool read_at(int fd, void *to, size_t size, uint64_t offset)
{
	return pread(fd, to, size, (off_t)offset) == (ssize_t)size;
}

static bool read_memory(struct kernel_memory *memory, uint64_t address, void *to, size_t size)
{
	const struct kcore *kcore = CONTAINER_OF(memory, struct kcore, memory);
	uint64_t within = address - kcore->reserved.address;

	if (within < kcore->reserved.size)
		return size <= kcore->reserved.size - within &&
		       read_at(kcore->reserved.fd, to, size, kcore->reserved.physical + within);
	for (size_t i = 0; i < kcore->count; i++) {
		const ElfW(Phdr) *segment = &kcore->segments[i];
		uint64_t offset = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && offset < segment->p_memsz &&
		    size <= segment->p_memsz - offset)
			return read_at(kcore->fd, to, size, segment->p_offset + offset);
	}
	return false;
}

static int read_segments(struct kcore *kcore, struct error *err)
{
	ElfW(Ehdr) header;

	if (kcore->fd < 0 || !read_at(kcore->fd, &header, sizeof(header), 0))
		return error_errno(err, "cannot read " KCORE);
	/* Containers put /dev/null in its place. */
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return error_set(err, KCORE " is masked");
	kcore->count = header.e_phnum;
	kcore->segments = NEW_ARRAY(ElfW(Phdr), kcore->count);
	if (!read_at(kcore->fd, kcore->segments, kcore->count * sizeof(ElfW(Phdr)), header.e_phoff))
		return error_errno(err, "cannot read " KCORE);
	return 0;
}

struct kernel_memory *kcore_open(const struct btf *btf, struct ftrace_abi abi, struct error *err)
{
	struct kcore *kcore = NEW(struct kcore);

	kcore->memory = (struct kernel_memory){ .read = read_memory,
						.btf = btf,
						.abi = abi,
						.cpus = (unsigned)libbpf_num_possible_cpus(),
						.page_size = (unsigned)getpagesize() };
	kcore->reserved.fd = -1;
	kcore->fd = open(KCORE, O_RDONLY | O_CLOEXEC);
	if (read_segments(kcore, err) == 0)
		return &kcore->memory;
	kcore_close(&kcore->memory);
	return NULL;
}

int kcore_add_reserved(struct kernel_memory *memory, uint64_t address, uint64_t size,
		       uint64_t physical, struct error *err)
{
	struct kcore *kcore = CONTAINER_OF(memory, struct kcore, memory);
	char byte;

	kcore->reserved.fd = open(PHYSICAL, O_RDONLY | O_CLOEXEC);
	if (kcore->reserved.fd < 0 || !read_at(kcore->reserved.fd, &byte, 1, physical))
		return error_errno(err, "cannot read " PHYSICAL);
	kcore->reserved.address = address;
	kcore->reserved.size = size;
	kcore->reserved.physical = physical;
	return 0;
}

void kcore_close(struct kernel_memory *memory)
{
	struct kcore *kcore = CONTAINER_OF(memory, struct kcore, memory);

	if (kcore->fd >= 0)
		close(kcore->fd);
	if (kcore->reserved.fd >= 0)
		close(kcore->reserved.fd);
	kernel_memory_free(memory);
	free(kcore->segments);
	free(kcore);
}
