/*
 * The option files of the MariaDB and MySQL clients. libmariadb can read them too, but it passes
 * over the group [mariadb-client] and the options that ask for TLS.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct mysql_setting {
	char *name;  /* with '-' for '_', and without "loose-" */
	char *value; /* NULL if the name stands alone */
};

/* In the order of the files, so a later one counts. */
struct mysql_settings {
	struct mysql_setting *items;
	size_t count, capacity;
};

/* Reads the client's groups in the usual files, or in `only` if that is not NULL. */
int mysql_settings_read(struct mysql_settings *settings, const char *only, struct error *err);
void mysql_settings_free(struct mysql_settings *settings);
/* The last value of that name, or NULL. */
const char *mysql_settings_value(const struct mysql_settings *settings, const char *name);
/* Whether a switch is on, as by NAME, NAME=1 or enable-NAME. */
bool mysql_settings_is_on(const struct mysql_settings *settings, const char *name);

enum mysql_tls {
	TLS_OFF,
	TLS_PREFERRED,
	TLS_REQUIRED,
	TLS_VERIFIED, /* and the server's certificate must be good, and for its name */
};

/* What the settings ask for, in the words of either client. */
int mysql_settings_tls(const struct mysql_settings *settings, enum mysql_tls *tls,
		       struct error *err);
