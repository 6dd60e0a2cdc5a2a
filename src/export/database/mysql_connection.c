/*
 * Talks to the server through libmariadb. Rows go by LOAD DATA LOCAL, which is the fastest way in,
 * or by INSERT where the server forbids that. One spelling of the rows serves both.
 */
#include "export/database/mysql_connection.h"

#include <errno.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/library.h"
#include "base/memory.h"
#include "base/units.h"
#include "export/database/mysql_options.h"

#define CONNECT_TIMEOUT_S 20
#define ANSWER_TIMEOUT_S 600

/* MySQL's own numbers for "no local files", on the server and in the client. */
#define MYSQL_LOCAL_FILES_DISABLED 3948
#define MYSQL_LOCAL_FILE_REJECTED 2068

/* clang-format off */
#define FUNCTIONS(X) \
	X(mysql_init) X(mysql_options) X(mysql_real_connect) X(mysql_close) X(mysql_real_query) \
	X(mysql_error) X(mysql_errno) X(mysql_affected_rows) X(mysql_warning_count) \
	X(mysql_set_local_infile_handler) X(mysql_get_ssl_cipher)
/* clang-format on */

struct mysql_connection {
	struct {
		FUNCTIONS(LIBRARY_MEMBER)
	} call;
	MYSQL *mysql;
	struct cursor upload;
	bool inserts;
};

/* Whatever file a server asks for, it gets the rows and nothing else. */
static int upload_open(void **handle, const char *name, void *connection)
{
	*handle = &((struct mysql_connection *)connection)->upload;
	return 0;
}

static int upload_read(void *handle, char *to, unsigned size)
{
	size_t count = MIN(size, cursor_left(handle));

	cursor_copy(handle, to, count);
	return (int)count;
}

static void upload_close(void *handle)
{
}

static int upload_error(void *handle, char *text, unsigned size)
{
	return 0;
}

static int server_error(struct mysql_connection *connection, struct error *err)
{
	error_set(err, "%s", connection->call.mysql_error(connection->mysql));
	if (connection->call.mysql_errno(connection->mysql) == ER_DB_CREATE_EXISTS)
		err->code = EEXIST;
	return -1;
}

static const char *from_environment(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/* The environment beats the option files, because Debian's always name the system's socket. */
static struct mysql_address complete_address(struct mysql_address address,
					     const struct mysql_settings *settings)
{
	const char *port = NULL;

	if (!address.defaults_file && !address.socket) {
		address.socket = from_environment("MYSQL_UNIX_PORT");
		port = from_environment("MYSQL_TCP_PORT");
		if (!address.host)
			address.host = from_environment("MYSQL_HOST");
	} else if (address.socket && !address.host) {
		address.host = "localhost";
	}
	if (!address.host)
		address.host = mysql_settings_value(settings, "host");
	if (!address.socket)
		address.socket = mysql_settings_value(settings, "socket");
	if (!address.user)
		address.user = mysql_settings_value(settings, "user");
	if (!port)
		port = mysql_settings_value(settings, "port");
	if (!address.port && port && !parse_uint(port, &address.port))
		address.port = UINT64_MAX;
	return address;
}

static void pass_on_settings(struct mysql_connection *connection,
			     const struct mysql_settings *settings, enum mysql_tls tls)
{
	static const struct {
		const char *name;
		enum mysql_option option;
		bool is_for_tls;
	} texts[] = {
		{ "ssl-ca", MYSQL_OPT_SSL_CA, true },
		{ "ssl-capath", MYSQL_OPT_SSL_CAPATH, true },
		{ "ssl-cert", MYSQL_OPT_SSL_CERT, true },
		{ "ssl-cipher", MYSQL_OPT_SSL_CIPHER, true },
		{ "ssl-crl", MYSQL_OPT_SSL_CRL, true },
		{ "ssl-crlpath", MYSQL_OPT_SSL_CRLPATH, true },
		{ "ssl-fp", MARIADB_OPT_TLS_PEER_FP, true },
		{ "ssl-fplist", MARIADB_OPT_TLS_PEER_FP_LIST, true },
		{ "ssl-fp-list", MARIADB_OPT_TLS_PEER_FP_LIST, true },
		{ "ssl-key", MYSQL_OPT_SSL_KEY, true },
		{ "ssl-passphrase", MARIADB_OPT_TLS_PASSPHRASE, true },
		{ "tls-version", MARIADB_OPT_TLS_VERSION, true },
		{ "bind-address", MYSQL_OPT_BIND },
		{ "default-auth", MYSQL_DEFAULT_AUTH },
		{ "init-command", MYSQL_INIT_COMMAND },
		{ "plugin-dir", MYSQL_PLUGIN_DIR },
		{ "server-public-key", MYSQL_SERVER_PUBLIC_KEY },
		{ "server-public-key-path", MYSQL_SERVER_PUBLIC_KEY },
	};
	__typeof__(mysql_options) *set = connection->call.mysql_options;

	for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
		const char *value = mysql_settings_value(settings, texts[i].name);

		if (value && (tls != TLS_OFF || !texts[i].is_for_tls))
			set(connection->mysql, texts[i].option, value);
	}
	if (tls != TLS_OFF)
		set(connection->mysql, MYSQL_OPT_SSL_ENFORCE, &(my_bool){ 1 });
	set(connection->mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){ tls == TLS_VERIFIED });
	if (mysql_settings_is_on(settings, "compress"))
		set(connection->mysql, MYSQL_OPT_COMPRESS, NULL);
}

static void set_options(struct mysql_connection *connection, const struct mysql_address *given,
			const struct mysql_settings *settings)
{
	__typeof__(mysql_options) *set = connection->call.mysql_options;
	const char *protocol = mysql_settings_value(settings, "protocol");
	const char *timeout = mysql_settings_value(settings, "connect-timeout");
	uint64_t seconds;
	MYSQL *mysql = connection->mysql;

	/* A port that is asked for by name is meant, even on localhost. */
	if (!given->socket && (given->port || (protocol && !strcasecmp(protocol, "tcp"))))
		set(mysql, MYSQL_OPT_PROTOCOL, &(unsigned){ MYSQL_PROTOCOL_TCP });
	if (!timeout || !parse_uint(timeout, &seconds))
		seconds = CONNECT_TIMEOUT_S;
	set(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &(unsigned){ (unsigned)seconds });
	set(mysql, MYSQL_OPT_READ_TIMEOUT, &(unsigned){ ANSWER_TIMEOUT_S });
	set(mysql, MYSQL_OPT_WRITE_TIMEOUT, &(unsigned){ ANSWER_TIMEOUT_S });
	set(mysql, MYSQL_OPT_LOCAL_INFILE, &(unsigned){ 1 });
	connection->call.mysql_set_local_infile_handler(mysql, upload_open, upload_read,
							upload_close, upload_error, connection);
}

static int connect_to(struct mysql_connection *connection, const struct mysql_address *given,
		      struct error *err)
{
	AUTO_VALUE(mysql_settings_free) struct mysql_settings settings = { 0 };
	enum mysql_tls tls;

	if (mysql_settings_read(&settings, given->defaults_file, err) < 0 ||
	    mysql_settings_tls(&settings, &tls, err) < 0)
		return -1;
	struct mysql_address address = complete_address(*given, &settings);

	if (address.port > UINT16_MAX)
		return error_usage(err, "the port is not a number up to 65535");
	if (library_load("libmariadb.so.3", "libmariadb3", FUNCTIONS(LIBRARY_NAME),
			 &connection->call, err) < 0)
		return -1;
	connection->mysql = connection->call.mysql_init(NULL);
	if (!connection->mysql)
		return error_set(err, "libmariadb cannot start");
	set_options(connection, given, &settings);
	pass_on_settings(connection, &settings, tls);
	if (!connection->call.mysql_real_connect(connection->mysql, address.host, address.user,
						 mysql_settings_value(&settings, "password"), NULL,
						 (unsigned)address.port, address.socket, 0))
		return server_error(connection, err);
	/* Unless it verifies, libmariadb goes on in plain text with a server that has no TLS. */
	if (tls >= TLS_REQUIRED && !connection->call.mysql_get_ssl_cipher(connection->mysql))
		return error_set(err,
				 "the option files ask for TLS, and the server does not offer it");
	/* The mode decides what a backslash means, and the character set what a byte does. */
	return mysql_connection_run(
		connection, err,
		"SET NAMES binary, sql_mode = 'STRICT_ALL_TABLES', autocommit = 1");
}

struct mysql_connection *mysql_connection_open(const struct mysql_address *address,
					       struct error *err)
{
	struct mysql_connection *connection = NEW(struct mysql_connection);

	if (connect_to(connection, address, err) == 0)
		return connection;
	error_wrap(err, "cannot connect to MySQL");
	mysql_connection_close(connection);
	return NULL;
}

void mysql_connection_close(struct mysql_connection *connection)
{
	if (connection->mysql)
		connection->call.mysql_close(connection->mysql);
	free(connection);
}

static int run(struct mysql_connection *connection, const char *sql, size_t size, struct error *err)
{
	if (connection->call.mysql_real_query(connection->mysql, sql, size))
		return server_error(connection, err);
	return 0;
}

int mysql_connection_run(struct mysql_connection *connection, struct error *err, const char *format,
			 ...)
{
	AUTO(free) char *sql = NULL;
	va_list args;

	va_start(args, format);
	int size = vasprintf(&sql, format, args);

	va_end(args);
	if (size >= 0)
		return run(connection, sql, (size_t)size, err);
	sql = NULL;
	return error_errno(err, "cannot build a statement");
}

static int load_rows(struct mysql_connection *connection, const char *table,
		     const struct buffer *rows, struct error *err)
{
	connection->upload = cursor_over(rows->data + 1, rows->size - 2);
	int result = mysql_connection_run(
		connection, err,
		"LOAD DATA LOCAL INFILE 'rows' INTO TABLE %s CHARACTER SET binary FIELDS "
		"TERMINATED "
		"BY ',' OPTIONALLY ENCLOSED BY '\\'' ESCAPED BY '\\\\' LINES TERMINATED BY '),('",
		table);
	unsigned code = connection->call.mysql_errno(connection->mysql);

	connection->upload = cursor_over(NULL, 0);
	connection->inserts =
		code == ER_NOT_ALLOWED_COMMAND || code == ER_LOAD_INFILE_CAPABILITY_DISABLED ||
		code == MYSQL_LOCAL_FILES_DISABLED || code == MYSQL_LOCAL_FILE_REJECTED;
	return result;
}

static int insert_rows(struct mysql_connection *connection, const char *table,
		       const struct buffer *rows, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 };

	buffer_printf(&sql, "INSERT INTO %s VALUES ", table);
	buffer_add(&sql, rows->data, rows->size);
	return run(connection, sql.data, sql.size, err);
}

int mysql_connection_store(struct mysql_connection *connection, const char *table,
			   const struct buffer *rows, uint64_t count, struct error *err)
{
	int result = connection->inserts ? 0 : load_rows(connection, table, rows, err);

	if (connection->inserts)
		result = insert_rows(connection, table, rows, err);
	if (result < 0)
		return -1;
	/* With LOCAL, the server makes warnings of what it could not store. */
	uint64_t stored = connection->call.mysql_affected_rows(connection->mysql);
	unsigned warnings = connection->call.mysql_warning_count(connection->mysql);

	if (stored != count || (warnings && !connection->inserts))
		return error_set(err, "the server stored %s of %s rows, with %u warnings",
				 count_text(stored).text, count_text(count).text, warnings);
	return 0;
}
