/* Lays finished chunks out as one .ktr file: header, types, events, index. */
#pragma once

#include "base/output.h"
#include "store/index.h"

/* Set the first three members, and zero the rest. */
struct ktr_file {
	const struct trace *trace;
	struct output *out;
	struct ktr_header header;

	struct index index;
	bool begun, ended;
	uint64_t header_bytes, reserved_bytes;
	size_t types_written;
	uint32_t facts_version;
};

/* Each of the next three does all of its work, or leaves the file as it was. */
/* Writes the header, if that has not been done. */
int ktr_file_begin(struct ktr_file *file, struct error *err);
/* Each chunk goes straight to the kernel, so that it survives the process. */
int ktr_file_add(struct ktr_file *file, const struct encoded *chunk, struct error *err);
int ktr_file_end(struct ktr_file *file, struct error *err);
/* About the size that it would have if a chunk of this size were its last. */
uint64_t ktr_file_size_with(const struct ktr_file *file, size_t chunk_size);
/* Takes that much room on the disk, so that the file can be ended when the disk is full. */
int ktr_file_reserve(struct ktr_file *file, size_t chunk_size, struct error *err);
void ktr_file_free(struct ktr_file *file);
