/* Looking for one literal. */
#pragma once

#include "base/bytes.h"

/* The first occurrence, or NULL. `needle` is not empty. With `nocase`, ASCII letters match in either case. */
const uint8_t *search_literal(struct span haystack, struct span needle, bool nocase);
/* Its plain twin. */
const uint8_t *search_literal_portable(struct span haystack, struct span needle, bool nocase);
