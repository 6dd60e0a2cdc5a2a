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
	bool begun;
	size_t types_written;
	uint32_t facts_version;
};

/* Writes the header, if that has not been done. */
int ktr_file_begin(struct ktr_file *file, struct error *err);
/* Each chunk goes straight to the kernel, so that it survives the process. */
int ktr_file_add(struct ktr_file *file, const struct encoded *chunk, struct error *err);
int ktr_file_end(struct ktr_file *file, struct error *err);
void ktr_file_free(struct ktr_file *file);
