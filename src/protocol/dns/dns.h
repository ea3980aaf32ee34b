#pragma once

#include "protocol/record/record.h"

/* The parts are a message and its first name. */
record_write_fn dns_write;
