/* What a format of `ktrail export` is, and what the command hands it. */
#pragma once

#include "base/output.h"
#include "base/registry.h"
#include "dataset/load.h"
#include "export/database/mysql_connection.h"

/* The options that only some formats take. */
struct export_options {
	struct mysql_address address; /* its host, port and user serve ClickHouse too */
	const char *database;
	const char *url, *trace_host, *cluster, *shard_database;
	bool tables_only;
};

struct export_job {
	struct trace *trace;
	struct pipeline *pipeline;
	const struct selection *selection;
	const struct export_options *options;
	const char *input_name; /* of its first file, without the folder; or NULL */
	const char *path;       /* -o, or else the format's default, or else NULL */
	struct output *out;     /* open, unless the output is a database */

	/* Subscribes to the events of -e, or else to all that the input has by default. */
	void (*want_events)(struct export_job *job);
	/* pipeline_next, which also sends on what has been added to `out`. */
	int (*next)(struct export_job *job, struct batch **batch, struct error *err);
	/* In place of those two: the input as tables. The caller closes it. */
	struct dataset *(*open_dataset)(struct export_job *job, struct error *err);
	load_reporter *show_progress;
	PRINTF_LIKE(1, 2) void (*tell)(const char *format, ...); /* a line for the user */
};

struct export_format {
	const char *name; /* for --to */
	const char *about;
	enum {
		EXPORT_TEXT,
		EXPORT_BINARY, /* not for a terminal */
		EXPORT_DATABASE_FILE,
		EXPORT_DATABASE_SERVER,
	} output;
	const char *default_path; /* NULL for standard output */
	bool only_block_events;   /* the user is told if there were none */
	/* States its subscription and reads to the end. Returns 0 or -1. */
	int (*run)(struct export_job *job, struct error *err);
};

/* Each format does REGISTER(export_formats, its_format). */
