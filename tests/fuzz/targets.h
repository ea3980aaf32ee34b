/* The fuzz targets. Each takes any bytes at all, and aborts on a fault. */
#pragma once

#include "hostile/forge.h"

/* Frames of any link type, through decoding, fragments and tunnels to the rules. */
void fuzz_packets(struct span input);
/* Well-formed packets in any order, through reassembly and the parsers to the rules. */
void fuzz_conversation(struct span input);
/* A rule file, which is loaded, compiled and run. */
void fuzz_rules(struct span input);
void fuzz_config(struct span input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
