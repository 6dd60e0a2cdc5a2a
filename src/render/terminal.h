/*
 * Takes over the terminal, and gives it back whatever happens: also at Ctrl-C,
 * Ctrl-Z and exit. There is one terminal, so there is at most one screen.
 *
 * What this process or its command prints to the terminal meanwhile is kept, and printed at the
 * end.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct screen_size {
	unsigned columns, lines;
};

enum {
	KEY_NONE = -1,
	KEY_LEFT = 256,
	KEY_RIGHT,
};

/* Whether a descriptor is a capable terminal, with this process in its foreground. */
bool screen_available(int output);
/* Takes the descriptors of the output and of messages. */
int screen_open(int output, int messages, struct error *err);
void screen_close(void);

struct screen_size screen_size(void);
/* Whether the content was lost since the last call, as it is across Ctrl-Z. */
bool screen_was_cleared(void);
/* A character, one of the keys above, or KEY_NONE. It does not wait. */
int screen_key(void);
/* Replaces the content. Lines are cut to the width; they may hold colours. */
void screen_draw(const struct buffer *lines, struct screen_size size);
/* The last line that was kept from the terminal, escaped. Call it often: it bounds what is kept. */
void screen_last_message(struct buffer *line);
