/* Finds tracefs, and reads and writes its control files. Paths are relative to a folder's fd. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

/* The top folder. Where tracefs is not mounted, it gets a mount that nobody else sees. */
int tracefs_open(struct error *err);

bool tracefs_has(int folder, const char *path);
/* Replaces a setting. Never use it on dynamic_events, where it would delete everyone's probes. */
int tracefs_set(int folder, const char *path, const char *text, struct error *err);
/* Adds to a list, or gives a command. */
int tracefs_add(int folder, const char *path, const char *text, struct error *err);
/* For cleaning up, where nothing can be done about a failure. */
void tracefs_try(int folder, const char *path, const char *command);
/* The number that a file begins with, or that follows `key` in it; 0 if there is none. */
uint64_t tracefs_number(int folder, const char *path, const char *key);
/* Whether the file can be read and has this text in it. */
bool tracefs_mentions(int folder, const char *path, const char *text);

/* A list of strings that it owns. A zeroed one is empty. */
struct strings {
	char **items;
	size_t count, capacity;
};

/* Adds a copy, unless an equal one is there. */
void strings_add(struct strings *strings, const char *text);
void strings_free(struct strings *strings);

/* The sorted names of the folders in a folder that match a glob; none if it cannot be read. */
struct strings folders_matching(int folder, const char *path, const char *glob);

/* Cuts the next line off a text, in place. NULL at the end. */
char *next_line(char **text);

/* For AUTO_VALUE; a negative fd is left alone. */
void close_fd(const int *fd);
