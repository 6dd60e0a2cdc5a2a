/* Loads the iterator `list_registers` alone, and runs it over one process. */
#include "capture/bpf/saved_registers.h"

#include <bpf/libbpf.h>

#include "capture/bpf/loader.h"

struct register_reader {
	struct bpf_object *object;
	struct bpf_program *iterator;
};

struct register_reader *register_reader_open(void)
{
	struct bpf_object *object = loader_open_object();
	struct bpf_program *program;
	struct bpf_map *map;

	if (!object)
		return NULL;
	struct bpf_program *iterator = bpf_object__find_program_by_name(object, "list_registers");

	bpf_object__for_each_map(map, object) bpf_map__set_autocreate(map, false);
	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, program == iterator);
	if (bpf_object__load(object) < 0) {
		bpf_object__close(object);
		return NULL;
	}
	struct register_reader *reader = NEW(struct register_reader);

	*reader = (struct register_reader){ object, iterator };
	return reader;
}

void register_reader_close(struct register_reader *reader)
{
	bpf_object__close(reader->object);
	free(reader);
}

void register_reader_read(struct register_reader *reader, pid_t pid, struct buffer *saved)
{
	union bpf_iter_link_info process;

	memset(&process, 0, sizeof(process));
	process.task.pid = (__u32)pid;
	LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &process,
		    .link_info_len = sizeof(process));

	loader_run_iterator(reader->iterator, &options, saved);
}
