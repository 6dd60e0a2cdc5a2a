/*
 * Text from a trace, made harmless for where it goes. Control characters, direction overrides
 * and invalid UTF-8 never come out as they went in.
 */
#pragma once

#include "base/buffer.h"

/* Whether the text is one word of plain ASCII, which every format here leaves as it is. */
bool text_is_plain(const char *text, size_t length);
/* The length of the valid UTF-8 character at `text`, or 0. */
size_t utf8_decode(const char *text, size_t length, uint32_t *code);
/* Terminal columns that escaped text takes. */
size_t text_width(const char *text, size_t length);

/* For a terminal: \n, \t, \\ and \xNN. */
void escape_text(struct buffer *out, const char *text, size_t length);
/* The same, in double quotes unless it is plain, so that it stays one word on a line. */
void escape_word(struct buffer *out, const char *text, size_t length);
/* A JSON string with its quotes, also safe inside an HTML script. Invalid bytes read \xNN. */
void escape_json(struct buffer *out, const char *text, size_t length);
/* A CSV cell: escaped as for a terminal, quoted if needed, with ' before a would-be formula. */
void escape_csv(struct buffer *out, const char *text, size_t length);
/* A CSV cell that holds a JSON object or array, which is harmless already. */
void escape_csv_json(struct buffer *out, const char *json, size_t length);
