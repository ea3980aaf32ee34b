/* Files that people write: rules, lists and threshold.config. */
#pragma once

#include "weir/bytes.h"
#include "weir/error.h"

#define BYTE_ORDER_MARK SPAN("\xef\xbb\xbf")

/* All of a file, and a zero byte, which the caller frees. NULL if it cannot be read or is not plain text. */
char *text_read(const char *path, size_t *len, struct error *error);
/* Makes each line end in LF, and blanks byte order marks. False if the text holds a zero byte. */
bool text_clean_lines(const char *path, char *text, size_t len, struct error *error);
