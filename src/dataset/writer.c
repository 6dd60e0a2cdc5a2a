/* Gathers rows for a database, within a fixed amount of memory. */
#include "dataset/writer.h"

#define HELD_BYTES_MAX (32 << 20) /* for all tables together */

struct written_table *table_writer_create(struct table_writer *writer,
					  const struct db_table *schema, struct error *err)
{
	struct written_table *table = NEW(struct written_table);

	table->schema = schema;
	table->number = writer->tables.count;
	*VECTOR_ADD(writer->tables) = table;
	return writer->ops->create(writer, table, err) < 0 ? NULL : table;
}

static int send_table(struct table_writer *writer, struct written_table *table, struct error *err)
{
	if (!table->held_rows)
		return 0;
	writer->held_bytes -= table->held.size;
	if (writer->ops->send(writer, table, err) < 0)
		return -1;
	buffer_free(&table->held);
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
	if (send_all(writer, err) < 0)
		return -1;
	return writer->ops->finish ? writer->ops->finish(writer, err) : 0;
}

void table_writer_close(struct table_writer *writer)
{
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
