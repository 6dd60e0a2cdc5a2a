/* ktrail export --to sqlite: a table writer for a new file, which appears only when it is whole. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dataset/sqlite_rows.h"
#include "export/format.h"

struct sqlite_file {
	struct table_writer writer;
	struct output *out; /* owns the temporary name */
	sqlite3 *db;
};

static struct sqlite_file *file_of(struct table_writer *writer)
{
	return CONTAINER_OF(writer, struct sqlite_file, writer);
}

static int write_failed(struct table_writer *writer, struct error *err)
{
	return error_wrap(err, "cannot write %s", file_of(writer)->out->name);
}

static int refuse_existing(const char *path, struct error *err)
{
	return error_set(err, "%s already exists (remove it, or name another file with -o)", path);
}

static int file_create(struct table_writer *writer, struct written_table *table, struct error *err)
{
	table->own = sqlite_rows_begin(file_of(writer)->db, table->schema, err);
	return table->own ? 0 : write_failed(writer, err);
}

static int file_add(struct table_writer *writer, struct written_table *table,
		    const struct cell *cells, struct error *err)
{
	if (sqlite_rows_add(table->own, cells, err) < 0)
		return write_failed(writer, err);
	return 0;
}

static int file_finish(struct table_writer *writer, struct error *err)
{
	struct output *out = file_of(writer)->out;

	if (sqlite_execute(file_of(writer)->db, "COMMIT", err) < 0)
		return write_failed(writer, err);
	/* Where renaming cannot refuse to replace, linking can; closing removes the other name. */
	if (renameat2(AT_FDCWD, out->temporary, AT_FDCWD, out->name, RENAME_NOREPLACE) == 0)
		free(TAKE(out->temporary));
	else if (errno == EEXIST)
		return refuse_existing(out->name, err);
	else if (link(out->temporary, out->name) < 0)
		return error_errno(err, "cannot create %s", out->name);
	return 0;
}

static void file_forget(struct written_table *table)
{
	sqlite_rows_end(table->own);
}

static void file_close(struct table_writer *writer)
{
	struct sqlite_file *file = file_of(writer);

	sqlite3_close(file->db);
	if (file->out)
		output_close(file->out);
	free(file);
}

static const struct table_writer_ops file_ops = {
	.create = file_create,
	.add = file_add,
	.finish = file_finish,
	.forget = file_forget,
	.close = file_close,
};

static int begin(struct sqlite_file *file, struct error *err)
{
	const char *temporary = file->out->temporary;
	/* SQLite would take a name that begins with "file:" for a URI. */
	AUTO(free) char *path = memory_format("%s%s", *temporary == '/' ? "" : "./", temporary);

	/* A file that is thrown away on failure needs no journal. */
	return sqlite_connect(path, "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; BEGIN",
			      &file->db, err);
}

static struct table_writer *sqlite_file_open(const char *path, struct error *err)
{
	struct stat status;

	if (!strcmp(path, "-")) {
		error_usage(err, "an SQLite database cannot go to standard output (use -o FILE)");
		return NULL;
	}
	if (lstat(path, &status) == 0) {
		refuse_existing(path, err);
		return NULL;
	}
	struct sqlite_file *file = NEW(struct sqlite_file);
	AUTO(table_writer_close) struct table_writer *writer = &file->writer;

	writer->ops = &file_ops;
	file->out = output_open(path, OUTPUT_WHOLE, err);
	if (!file->out)
		return NULL;
	if (!file->out->temporary)
		refuse_existing(path, err);
	else if (begin(file, err) < 0)
		write_failed(writer, err);
	else
		return TAKE(writer);
	return NULL;
}

static int run(struct export_job *job, struct error *err)
{
	AUTO(table_writer_close) struct table_writer *writer = sqlite_file_open(job->path, err);
	AUTO(dataset_close) struct dataset *dataset = writer ? job->open_dataset(job, err) : NULL;

	return dataset ? load_dataset(dataset, writer, job->show_progress, err) : -1;
}

static const struct export_format sqlite_format = {
	.name = "sqlite",
	.about = "the tables of ktrail sql, in a new file (default: trace.db)",
	.output = EXPORT_DATABASE_FILE,
	.default_path = "trace.db",
	.run = run,
};
REGISTER(export_formats, sqlite_format);
