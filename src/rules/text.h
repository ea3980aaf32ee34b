/* Files that people write: rules, lists and threshold.config. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#define BYTE_ORDER_MARK SPAN("\xef\xbb\xbf")
/* What a web page or a word processor may put for a space. */
#define NO_BREAK_SPACE "\u00a0"

/* All of a file, and a zero byte, which the caller frees. NULL if it cannot be read or is not plain text. */
char *text_read(const char *path, size_t *len, struct error *error);
/* Makes each line end in LF, and blanks byte order marks and no-break spaces. False if the text holds a zero
 * byte. */
bool text_clean_lines(const char *path, char *text, size_t len, struct error *error);
/* False, saying what to do instead, if the file is a snort.conf or a snort.lua. */
bool text_check_not_snort(const char *path, struct span text, struct error *error);
