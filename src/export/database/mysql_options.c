/* Parses option files, with the files and folders that they include. */
#include "export/database/mysql_options.h"

#include <fcntl.h>
#include <glob.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/scan.h"
#include "base/textfile.h"

#define INCLUDE_DEPTH_MAX 10

static const char *const groups[] = {
	"client", "client-server", "client-mariadb", "mysql", "mariadb-client",
};

static int read_file(struct mysql_settings *settings, const char *path, unsigned depth,
		     struct error *err);

static char *string_of(struct cursor text)
{
	return memory_copy_text((const char *)text.at, cursor_left(&text));
}

static bool is_clients_group(struct cursor name)
{
	AUTO(free) char *text = string_of(scan_trimmed(name));

	for (size_t i = 0; i < ARRAY_COUNT(groups); i++)
		if (!strcasecmp(text, groups[i]))
			return true;
	return false;
}

/* A '#' begins a comment anywhere outside quotes. */
static struct cursor without_comment(struct cursor line)
{
	uint8_t quote = 0;

	for (const uint8_t *at = line.at; at < line.end; at++) {
		if (quote && *at == '\\' && at + 1 < line.end)
			at++;
		else if (quote)
			quote = *at == quote ? 0 : quote;
		else if (*at == '\'' || *at == '"')
			quote = *at;
		else if (*at == '#')
			line.end = at;
	}
	return scan_trimmed(line);
}

static char *unquoted(struct cursor text)
{
	static const char letters[] = "btnrs\\'\"", meanings[] = "\b\t\n\r \\'\"";
	struct buffer value = { 0 };

	if (cursor_left(&text) >= 2 && (*text.at == '\'' || *text.at == '"') &&
	    text.end[-1] == *text.at)
		text = (struct cursor){ text.at + 1, text.end - 1 };
	for (uint8_t byte; cursor_u8(&text, &byte);) {
		const char *escape =
			byte == '\\' && scan_peek(&text) ? strchr(letters, scan_peek(&text)) : NULL;

		if (escape) {
			byte = (uint8_t)meanings[escape - letters];
			text.at++;
		}
		buffer_add_char(&value, (char)byte);
	}
	return buffer_string(&value);
}

static void add_setting(struct mysql_settings *settings, struct cursor line)
{
	struct mysql_setting *setting = VECTOR_ADD(*settings);
	struct cursor name;

	if (scan_until(&line, '=', &name))
		setting->value = unquoted(scan_trimmed(line));
	else
		name = line;
	if (!scan_text(&name, "loose-"))
		scan_text(&name, "loose_");
	setting->name = string_of(scan_trimmed(name));
	for (char *at = setting->name; (at = strchr(at, '_'));)
		*at = '-';
}

/* As for the client, a file that is not there, or that anyone may write, is passed over. */
static int read_if_there(struct mysql_settings *settings, const char *path, unsigned depth,
			 struct error *err)
{
	struct stat status;

	if (access(path, R_OK) < 0 || stat(path, &status) < 0 ||
	    (S_ISREG(status.st_mode) && status.st_mode & S_IWOTH))
		return 0;
	return read_file(settings, path, depth, err);
}

static int read_included(struct mysql_settings *settings, struct cursor line, unsigned depth,
			 struct error *err)
{
	bool is_folder = scan_equals(scan_word(&line), "!includedir");
	AUTO(free) char *path = string_of(scan_trimmed(line));
	AUTO(free) char *pattern = memory_format("%s/*.cnf", path);
	glob_t files;
	int result = 0;

	if (depth > INCLUDE_DEPTH_MAX)
		return error_set(err, "option files include one another more than %d deep, at %s",
				 INCLUDE_DEPTH_MAX, path);
	if (!is_folder)
		return read_if_there(settings, path, depth, err);
	if (glob(pattern, 0, NULL, &files) != 0)
		return 0;
	for (size_t i = 0; !result && i < files.gl_pathc; i++)
		result = read_if_there(settings, files.gl_pathv[i], depth, err);
	globfree(&files);
	return result;
}

static int read_file(struct mysql_settings *settings, const char *path, unsigned depth,
		     struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer content = { 0 };
	bool is_ours = false;

	if (textfile_read(AT_FDCWD, path, &content, err) < 0)
		return -1;
	struct cursor text = buffer_cursor(&content), group;

	scan_text(&text, "\xef\xbb\xbf");
	for (struct cursor line; scan_line(&text, &line);) {
		scan_suffix(&line, "\r");
		line = without_comment(line);
		if (scan_starts(line, "!include")) {
			if (read_included(settings, line, depth + 1, err) < 0)
				return -1;
		} else if (scan_char(&line, '[')) {
			is_ours = scan_until(&line, ']', &group) && is_clients_group(group);
		} else if (is_ours && cursor_left(&line) && *line.at != ';') {
			add_setting(settings, line);
		}
	}
	return 0;
}

static int read_in_folder(struct mysql_settings *settings, const char *folder, const char *name,
			  struct error *err)
{
	AUTO(free) char *path = folder && *folder ? memory_format("%s/%s", folder, name) : NULL;

	return path ? read_if_there(settings, path, 0, err) : 0;
}

int mysql_settings_read(struct mysql_settings *settings, const char *only, struct error *err)
{
	const char *server_home = getenv(getenv("MARIADB_HOME") ? "MARIADB_HOME" : "MYSQL_HOME");

	if (only)
		return read_file(settings, only, 0, err);
	if (read_in_folder(settings, "/etc", "my.cnf", err) < 0 ||
	    read_in_folder(settings, "/etc/mysql", "my.cnf", err) < 0 ||
	    read_in_folder(settings, server_home, "my.cnf", err) < 0)
		return -1;
	return read_in_folder(settings, getenv("HOME"), ".my.cnf", err);
}

void mysql_settings_free(struct mysql_settings *settings)
{
	for (size_t i = 0; i < settings->count; i++) {
		free(settings->items[i].name);
		free(settings->items[i].value);
	}
	VECTOR_FREE(*settings);
}

const char *mysql_settings_value(const struct mysql_settings *settings, const char *name)
{
	for (size_t i = settings->count; i--;)
		if (!strcmp(settings->items[i].name, name))
			return settings->items[i].value;
	return NULL;
}

/* Whether the setting is this switch, in any of its spellings: NAME, NAME=0, skip-NAME... */
static bool is_switch(const struct mysql_setting *setting, const char *name, bool *on)
{
	struct cursor text = cursor_over(setting->name, strlen(setting->name));
	bool negated = scan_text(&text, "skip-") || scan_text(&text, "disable-");
	const char *value = setting->value ? setting->value : "1";

	scan_text(&text, "enable-");
	if (!scan_equals(text, name))
		return false;
	bool is_off =
		!strcmp(value, "0") || !strcasecmp(value, "off") || !strcasecmp(value, "false");

	*on = negated == is_off;
	return true;
}

bool mysql_settings_is_on(const struct mysql_settings *settings, const char *name)
{
	bool on = false;

	for (size_t i = 0; i < settings->count; i++)
		is_switch(&settings->items[i], name, &on);
	return on;
}

static int take_mode(const char *value, enum mysql_tls *tls, struct error *err)
{
	static const struct {
		const char *name;
		enum mysql_tls tls;
	} modes[] = {
		{ "DISABLED", TLS_OFF },
		{ "PREFERRED", TLS_PREFERRED },
		{ "REQUIRED", TLS_REQUIRED },
		/* libmariadb has one switch for checking the issuer and the name. */
		{ "VERIFY_CA", TLS_VERIFIED },
		{ "VERIFY_IDENTITY", TLS_VERIFIED },
	};

	for (size_t i = 0; value && i < ARRAY_COUNT(modes); i++) {
		if (!strcasecmp(value, modes[i].name)) {
			*tls = modes[i].tls;
			return 0;
		}
	}
	return error_set(err,
			 "the option files' ssl-mode is none of DISABLED, PREFERRED, REQUIRED, "
			 "VERIFY_CA and VERIFY_IDENTITY");
}

int mysql_settings_tls(const struct mysql_settings *settings, enum mysql_tls *tls,
		       struct error *err)
{
	bool verifies = false, has_mode = false, on;

	*tls = TLS_OFF;
	for (size_t i = 0; i < settings->count; i++) {
		const struct mysql_setting *setting = &settings->items[i];

		if (is_switch(setting, "ssl", &on) || is_switch(setting, "ssl-enforce", &on)) {
			*tls = on ? MAX(*tls, TLS_REQUIRED) : TLS_OFF;
			verifies &= on;
		} else if (is_switch(setting, "ssl-verify-server-cert", &on)) {
			verifies = on;
		} else if (!strcmp(setting->name, "ssl-mode")) {
			if (take_mode(setting->value, tls, err) < 0)
				return -1;
			has_mode = true;
			verifies &= *tls != TLS_OFF;
		} else if (!strncmp(setting->name, "ssl-", strlen("ssl-")) && !has_mode) {
			/* A certificate, a key or a cipher implies it. */
			*tls = TLS_REQUIRED;
		}
	}
	if (verifies)
		*tls = TLS_VERIFIED;
	return 0;
}
