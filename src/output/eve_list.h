#pragma once

#include <stdio.h>

/* What --list-events prints. */
void eve_list(FILE *out);
