/* Finds a second that no database is named for yet. */
#include "cli/database/dated_database.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "export/database/mysql_writer.h"

/* A loop over small traces converts several in one second. */
#define TRIES 3

struct table_writer *dated_database_open(const struct mysql_address *address, const char *prefix,
					 struct buffer *name, struct error *err)
{
	for (int tries = 1;; tries++) {
		time_t now = time(NULL);
		struct tm parts;
		char date[32];

		strftime(date, sizeof(date), "%Y%m%d%H%M%S", localtime_r(&now, &parts));
		name->size = 0;
		buffer_printf(name, "%s%s", prefix, date);
		struct table_writer *writer = mysql_writer_open(address, buffer_string(name), err);

		if (writer || err->code != EEXIST || tries == TRIES)
			return writer;
		sleep(1);
	}
}
