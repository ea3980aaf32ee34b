/* A plan in words. */
#pragma once

#include "plan/solve.h"

void print_configuration(const struct problem *problem, const struct placement *placement, FILE *out);
/* `fastest` is the best that the machine can do. */
void print_shortfall(const struct problem *problem, const struct placement *fastest, FILE *out);
