/* The few things that are asked of every ELF file. */
#include "symbols/user/elf_file.h"

#include <link.h>
#include <sys/auxv.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "symbols/user/libdw.h"

#define SECTION_BYTES_MAX (1 << 30)
#define BUILD_ID_BYTES_MAX 64

struct elf_file elf_file_read(int fd)
{
	return (struct elf_file){ fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL) };
}

struct elf_file elf_file_take(void *image, size_t size)
{
	return (struct elf_file){ elf_memory(image, size), image };
}

struct elf_file elf_file_vdso(void)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return (struct elf_file){ 0 };
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;

	return elf_file_take(memcpy(memory_new(1, size), header, size), size);
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	free(file->image);
	*file = (struct elf_file){ 0 };
}

Elf_Scn *elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS ||
		    header->sh_size > SECTION_BYTES_MAX)
			continue;
		const char *its_name = elf_strptr(elf, names, header->sh_name);

		if (its_name && !strcmp(its_name, name))
			return section;
	}
	return NULL;
}

struct cursor elf_section_bytes(Elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_section(elf, name, &header);
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

char *elf_build_id(Elf *elf)
{
	struct buffer text = { 0 };
	const void *bytes;
	ssize_t size = elf ? libdw.dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	if (size < 2 || size > BUILD_ID_BYTES_MAX)
		return NULL;
	for (ssize_t i = 0; i < size; i++)
		buffer_printf(&text, "%02x", ((const uint8_t *)bytes)[i]);
	return buffer_string(&text);
}

bool elf_code_address(Elf *elf, uint64_t offset, uint64_t *address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    offset - segment.p_offset < segment.p_filesz) {
			*address = offset - segment.p_offset + segment.p_vaddr;
			return true;
		}
	}
	return false;
}
