/* Gathers rows for a database, within a fixed amount of memory. */
#include "dataset/writer.h"

#include <errno.h>

#include "base/helper_thread.h"

#define HELD_BYTES_MAX (24 << 20) /* for all tables together */

struct sender {
	pthread_t thread;
	struct table_writer *writer;
	struct insert insert;
	int result;
	struct error err;
};

struct written_table *table_writer_create(struct table_writer *writer,
					  const struct db_table *schema, struct error *err)
{
	if (table_writer_await(writer, err) < 0)
		return NULL;
	struct written_table *table = NEW(struct written_table);

	table->schema = schema;
	table->number = writer->tables.count;
	*VECTOR_ADD(writer->tables) = table;
	return writer->ops->create(writer, table, err) < 0 ? NULL : table;
}

static void *send_insert(void *context)
{
	struct sender *sender = context;

	sender->result = sender->writer->ops->send(sender->writer, &sender->insert, &sender->err);
	buffer_free(&sender->insert.rows);
	return NULL;
}

int table_writer_await(struct table_writer *writer, struct error *err)
{
	AUTO(free) struct sender *sender = TAKE(writer->sender);

	if (!sender)
		return 0;
	pthread_join(sender->thread, NULL);
	if (sender->result < 0)
		*err = sender->err;
	return sender->result;
}

void table_writer_halt(struct table_writer *writer)
{
	struct error ignored;

	table_writer_await(writer, &ignored);
}

static int send_table(struct table_writer *writer, struct written_table *table, struct error *err)
{
	if (!table->held_rows)
		return 0;
	if (table_writer_await(writer, err) < 0)
		return -1;
	AUTO(free) struct sender *sender = NEW(struct sender);

	sender->writer = writer;
	sender->insert = (struct insert){ table, table->held, table->held_rows };
	errno = helper_thread_start(&sender->thread, send_insert, sender);
	if (errno)
		return error_errno(err, "cannot start a thread");
	writer->sender = TAKE(sender);
	writer->held_bytes -= table->held.size;
	table->held = (struct buffer){ 0 };
	table->held_rows = 0;
	return 0;
}

static int send_all(struct table_writer *writer, struct error *err)
{
	for (size_t i = 0; i < writer->tables.count; i++)
		if (send_table(writer, writer->tables.items[i], err) < 0)
			return -1;
	return 0;
}

int table_writer_add(struct table_writer *writer, struct written_table *table,
		     const struct cell *cells, struct error *err)
{
	size_t before = table->held.size;

	if (writer->ops->add(writer, table, cells, err) < 0)
		return -1;
	table->rows++;
	if (table->held.size == before)
		return 0;
	table->held_rows++;
	writer->held_bytes += table->held.size - before;
	if (writer->held_bytes >= HELD_BYTES_MAX)
		return send_all(writer, err);
	return table->held.size >= writer->ops->send_bytes ? send_table(writer, table, err) : 0;
}

int table_writer_finish(struct table_writer *writer, struct error *err)
{
	if (send_all(writer, err) < 0 || table_writer_await(writer, err) < 0)
		return -1;
	return writer->ops->finish ? writer->ops->finish(writer, err) : 0;
}

void table_writer_close(struct table_writer *writer)
{
	table_writer_halt(writer);
	for (size_t i = 0; i < writer->tables.count; i++) {
		struct written_table *table = writer->tables.items[i];

		if (writer->ops->forget)
			writer->ops->forget(table);
		buffer_free(&table->held);
		free(table);
	}
	VECTOR_FREE(writer->tables);
	writer->ops->close(writer);
}
