/* The joints between stages: where parsers' messages go, and where detection's matches go. */
#pragma once

#include "pipeline/stages.h"

extern const struct parse_sink parse_to_detect;

struct detect_sink detect_to_verdict(bool is_timed);
