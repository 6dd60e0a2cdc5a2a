/*
 * libkdumpfile, in a child process. The library trusts the sizes in a dump, and a damaged one can
 * crash it or keep it busy for ever; that must cost an error, and not the reader.
 */
#pragma once

#include "base/error.h"

#define KDUMP_PAGE 4096
#define KDUMP_NOTE_MAX (64 << 10)

struct kdump_facts {
	char machine[32]; /* empty if the dump does not say */
	uint8_t big_endian, long_size;
	char vmcoreinfo[KDUMP_NOTE_MAX]; /* empty if there is none */
};

/* Borrows the fd. */
struct kdump_worker *kdump_worker_open(int fd, struct error *err);
void kdump_worker_close(struct kdump_worker *worker);
DEFINE_AUTO(kdump_worker_close, struct kdump_worker)

const struct kdump_facts *kdump_worker_facts(const struct kdump_worker *worker);
/* From now on, reads are by the kernel's virtual addresses and not by physical ones. */
int kdump_worker_translate(struct kdump_worker *worker, struct error *err);
/* At most KDUMP_PAGE bytes. False if they are not in the dump. */
bool kdump_worker_read(struct kdump_worker *worker, uint64_t address, void *to, size_t size);
