/* The answers of `try` and `why`, which weirctl shows for live traffic, and weir for a capture. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "views/text.h"

view_fn view_trial, view_why;

/* `limit` is the argument of --max-new-blocks. */
bool trial_read_limit(const char *limit, uint64_t *most, struct error *error);
bool trial_is_within(const json_t *report, const char *limit, struct error *error);
/* Moves the answer's `pcap` into a file that only its owner can read. */
bool why_save_evidence(json_t *answer, const char *path, struct error *error);
