/* Posts statements through libcurl, and makes one line of the server's errors. */
#include "export/database/clickhouse_connection.h"

/* Its type checks are macros, which do not work on pointers to the functions. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/library.h"
#include "base/memory.h"
#include "base/scan.h"

#define CONNECT_TIMEOUT_S 20L
#define SILENCE_TIMEOUT_S 600L
#define ANSWER_BYTES_MAX (64 << 20)
#define REASON_LENGTH_MAX 400

/* An answer comes whole or as an error, and rows are on their shards when an INSERT returns. */
#define SETTINGS "wait_end_of_query=1&insert_distributed_sync=1"

/* clang-format off */
#define FUNCTIONS(X) \
	X(curl_easy_init) X(curl_easy_setopt) X(curl_easy_perform) X(curl_easy_getinfo) \
	X(curl_easy_cleanup) X(curl_easy_strerror) X(curl_easy_escape) X(curl_free)
/* clang-format on */

struct clickhouse_connection {
	struct {
		FUNCTIONS(LIBRARY_MEMBER)
	} call;
	CURL *curl;
	char *url;
	struct buffer settings; /* more of them, each after an ampersand */
	struct curl_slist headers;
	bool is_broken;
	char reason[CURL_ERROR_SIZE];
};

#define SET(connection, option, value)                                                             \
	((connection)->call.curl_easy_setopt)((connection)->curl, option, value)

static size_t receive(char *data, size_t size, size_t count, void *context)
{
	struct buffer *answer = context;

	if (answer->size + count > ANSWER_BYTES_MAX)
		return 0;
	buffer_add(answer, data, count);
	return count;
}

DEFINE_AUTO(clickhouse_connection_close, struct clickhouse_connection)

struct clickhouse_connection *clickhouse_connection_open(const struct clickhouse_address *address,
							 struct error *err)
{
	AUTO(clickhouse_connection_close)
	struct clickhouse_connection *connection = NEW(struct clickhouse_connection);

	/* The address appears in messages. */
	if (strchr(address->url, '@') || strcasestr(address->url, "password")) {
		error_usage(err, "keep the user and the password out of the URL: set "
				 "CLICKHOUSE_USER and CLICKHOUSE_PASSWORD");
		return NULL;
	}
	if (library_load("libcurl.so.4", "libcurl4", FUNCTIONS(LIBRARY_NAME), &connection->call,
			 err) < 0)
		return NULL;
	connection->curl = connection->call.curl_easy_init();
	if (!connection->curl) {
		error_set(err, "libcurl cannot start");
		return NULL;
	}
	connection->url = memory_copy_string(address->url);
	/* Without this, each large request first waits for a go-ahead. */
	connection->headers.data = "Expect:";
	SET(connection, CURLOPT_HTTPHEADER, &connection->headers);
	SET(connection, CURLOPT_PROTOCOLS_STR, "http,https");
	SET(connection, CURLOPT_USERAGENT, "ktrail/" KTRAIL_VERSION);
	SET(connection, CURLOPT_ERRORBUFFER, connection->reason);
	SET(connection, CURLOPT_WRITEFUNCTION, receive);
	SET(connection, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	SET(connection, CURLOPT_LOW_SPEED_LIMIT, 1L);
	SET(connection, CURLOPT_LOW_SPEED_TIME, SILENCE_TIMEOUT_S);
	if (address->user || address->password)
		SET(connection, CURLOPT_USERNAME, address->user ? address->user : "default");
	if (address->password)
		SET(connection, CURLOPT_PASSWORD, address->password);
	else
		SET(connection, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
	return TAKE(connection);
}

void clickhouse_connection_close(struct clickhouse_connection *connection)
{
	if (connection->curl)
		connection->call.curl_easy_cleanup(connection->curl);
	free(connection->url);
	buffer_free(&connection->settings);
	free(connection);
}

/* "Code: 193, e.displayText() = DB::Exception: Wrong password for user u, e.what() = ..." */
static int refused(const struct clickhouse_connection *connection, long status, const char *text,
		   struct error *err)
{
	const char *start = strstr(text, "Exception: ");

	if (!start)
		return error_set(err, "%s answers with HTTP status %ld: %.*s", connection->url,
				 status, (int)MIN(strcspn(text, "\r\n"), REASON_LENGTH_MAX), text);
	start += strlen("Exception: ");
	const char *tail = strstr(start, ", e.what()");
	size_t length = MIN(strcspn(start, "\n"), tail ? (size_t)(tail - start) : SIZE_MAX);

	return error_set(err, "ClickHouse at %s says: %.*s", connection->url,
			 (int)MIN(length, REASON_LENGTH_MAX), start);
}

static void set_request(struct clickhouse_connection *connection, const char *sql,
			const struct buffer *data)
{
	AUTO_VALUE(buffer_free) struct buffer url = { 0 };

	buffer_printf(&url, "%s%c" SETTINGS, connection->url,
		      strchr(connection->url, '?') ? '&' : '?');
	buffer_add(&url, connection->settings.data, connection->settings.size);
	if (data) {
		char *escaped = connection->call.curl_easy_escape(connection->curl, sql, 0);

		buffer_printf(&url, "&query=%s", escaped ? escaped : "");
		connection->call.curl_free(escaped);
	}
	SET(connection, CURLOPT_URL, buffer_string(&url));
	SET(connection, CURLOPT_POSTFIELDS, data ? data->data : sql);
	SET(connection, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)(data ? data->size : strlen(sql)));
	/* On a reused connection that breaks, libcurl would send the rows a second time. */
	SET(connection, CURLOPT_FRESH_CONNECT, data ? 1L : 0L);
}

int clickhouse_connection_run(struct clickhouse_connection *connection, const char *sql,
			      const struct buffer *data, struct buffer *answer, struct error *err)
{
	long status = 0;

	answer->size = 0;
	connection->reason[0] = '\0';
	set_request(connection, sql, data);
	SET(connection, CURLOPT_WRITEDATA, answer);
	CURLcode code = connection->call.curl_easy_perform(connection->curl);

	connection->is_broken = code != CURLE_OK;
	if (code != CURLE_OK)
		return error_set(err, "%s ClickHouse at %s: %s",
				 code == CURLE_COULDNT_CONNECT ? "cannot connect to"
							       : "no answer from",
				 connection->url,
				 *connection->reason ? connection->reason
						     : connection->call.curl_easy_strerror(code));
	(connection->call.curl_easy_getinfo)(connection->curl, CURLINFO_RESPONSE_CODE, &status);
	return status == 200 ? 0 : refused(connection, status, buffer_string(answer), err);
}

/*
 * A server refuses a setting that it does not know, or that its user may not change, so only those
 * are sent that it has with another value.
 */
int clickhouse_connection_settle(struct clickhouse_connection *connection, struct error *err)
{
	static const char *const wanted[] = {
		/* Rows that are sent again, once they have been deleted, are no duplicates. */
		"insert_deduplicate=0",
		/* An INSERT that has returned is stored, even if its table batches inserts. */
		"async_insert=0",
		"wait_for_async_insert=1",
		/* What the tables lack is asked of all shards, and as of now. */
		"skip_unavailable_shards=0",
		"use_query_cache=0",
	};
	AUTO_VALUE(buffer_free) struct buffer answer = { 0 };
	struct cursor in, name, value;

	if (clickhouse_connection_run(connection,
				      "SELECT name, value FROM system.settings FORMAT RowBinary",
				      NULL, &answer, err) < 0)
		return -1;
	for (in = buffer_cursor(&answer); cursor_sized(&in, &name) && cursor_sized(&in, &value);) {
		for (size_t i = 0; i < ARRAY_COUNT(wanted); i++) {
			size_t length = strcspn(wanted[i], "=");

			if (cursor_left(&name) == length && !memcmp(name.at, wanted[i], length) &&
			    !scan_equals(value, wanted[i] + length + 1))
				buffer_printf(&connection->settings, "&%s", wanted[i]);
		}
	}
	return 0;
}

bool clickhouse_connection_is_broken(const struct clickhouse_connection *connection)
{
	return connection->is_broken;
}

void clickhouse_where_trace(struct buffer *out, const char *host, const char *trace_id)
{
	buffer_add_string(out, " WHERE host = ");
	clickhouse_quote(out, host, '\'');
	buffer_add_string(out, " AND trace_id = ");
	clickhouse_quote(out, trace_id, '\'');
}

void clickhouse_quote(struct buffer *out, const char *text, char quote)
{
	buffer_add_char(out, quote);
	for (; *text; text++) {
		if (*text == quote || *text == '\\')
			buffer_add_char(out, '\\');
		buffer_add_char(out, *text);
	}
	buffer_add_char(out, quote);
}
