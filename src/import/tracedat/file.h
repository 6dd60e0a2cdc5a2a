/*
 * Where the parts of a trace.dat lie. Version 6 has them in a fixed order. Version 7 has them in
 * sections, perhaps compressed, and a chain of options that points to them. The parts themselves
 * are the same in both.
 */
#pragma once

#include "base/input.h"
#include "ftrace/handler.h"

#define DAT_MAGIC "\x17\x08\x44tracing"
#define DAT_PAGE_MIN 64
#define DAT_PAGE_MAX (16 << 20)
#define DAT_PART_MAX (256 << 20)
#define DAT_BUFFERS_MAX 1024
#define DAT_NAME_MAX 256
#define DAT_STREAMS_MAX 65536
#define DAT_SECTION_HEADER 16

/* In version 7, a section has the id of the option that points to it. */
enum dat_option {
	DAT_DONE,
	DAT_DATE,
	DAT_CPU_STATS,
	DAT_BUFFER,
	DAT_CLOCK,
	DAT_UNAME,
	DAT_OFFSET = 7,
	DAT_CPU_COUNT,
	DAT_VERSION,
	DAT_TSC_TO_NS = 14,
	DAT_HEADERS = 16,
	DAT_FTRACE_FORMATS,
	DAT_EVENT_FORMATS,
	DAT_SYMBOLS,
	DAT_STRINGS,
	DAT_COMMS,
	DAT_TEXT_BUFFER,
	DAT_LAST_BOOT = 24,
	DAT_MODULES,
};

struct dat_extent {
	uint64_t offset, size;
	bool compressed;
};

struct dat_cpu {
	unsigned number;
	struct dat_extent data;
};

/* One instance's records. */
struct dat_buffer {
	char *name, *clock;
	uint64_t offset; /* of its section; in version 6, of its table of CPUs */
	uint32_t page_size;
	VECTOR(struct dat_cpu) cpus;
};

/* What the kernel had counted for a CPU when the recording ended. */
struct dat_stats {
	unsigned buffer; /* 0 for the top one, else an index into `stats_names` plus 1 */
	unsigned cpu;
	uint64_t records;
};

struct dat_file {
	struct input *in;
	struct trace *trace;
	unsigned version;
	struct ftrace_abi abi;
	uint32_t page_size, cpu_count;
	struct dat_codec *codec;                  /* NULL if nothing is compressed */
	struct dat_extent parts[DAT_MODULES + 1]; /* from DAT_HEADERS on; an offset of 0 is none */
	VECTOR(struct dat_buffer) buffers;
	size_t stream_count;
	uint64_t chunk_bytes; /* held for all CPUs together */

	char *uname, *clock, *recorder;
	char *last_boot;      /* "INSTANCE:" and its last_boot_info, or NULL */
	bool reads_last_boot; /* that instance is the one being read */
	VECTOR(struct dat_stats) stats;
	VECTOR(char *) stats_names;
	uint64_t time_offset_ns;
	uint32_t tsc_multiplier, tsc_shift;
	bool dated, has_text_buffer, said_cut;
};

/* Fills a zeroed `file` whose `in` and `trace` are set. Free it also after a failure. */
int dat_read_layout(struct dat_file *file, struct error *err);
void dat_file_free(struct dat_file *file);

/* The bytes at an offset, fewer at the end of the file. They stay in place until the next call. */
struct cursor dat_peek(struct dat_file *file, uint64_t offset, size_t size);
/* Replaces the buffer's content with the extent's, unpacked. */
int dat_load(struct dat_file *file, struct dat_extent extent, struct buffer *content,
	     struct error *err);
/* Reports the damage, once. */
void dat_say_cut(struct dat_file *file);

/* These return NULL, or false, past the limit. */
struct dat_buffer *dat_add_buffer(struct dat_file *file, const char *name, uint64_t offset);
bool dat_add_cpu(struct dat_file *file, struct dat_buffer *buffer, uint32_t number,
		 struct dat_extent data);

/* Takes in an option that is the same in both versions, and skips any other. */
void dat_apply_option(struct dat_file *file, unsigned id, struct cursor body);
/* The chosen one in the text of `trace_clock`, or NULL. */
char *dat_chosen_clock(struct cursor text);

/* The file's own header gives the size of the recorder's long, which may not be the kernel's. */
void dat_read_long_size(struct dat_file *file);

/* `offset` is where the common header ends. */
int dat_read_version_6(struct dat_file *file, uint64_t offset, struct error *err);
int dat_read_version_7(struct dat_file *file, uint64_t offset, struct error *err);
/* Works out the CPUs of a section of records whose option is lost. */
void dat_recover_buffer(struct dat_file *file, uint64_t offset, struct dat_extent body);
