/*
 * The fast path for a classic capture on disk: its records are read in place, from a mapping. Copying them
 * through the kernel, stdio and libpcap took a third of a run. At anything unusual, libpcap takes over.
 */
#pragma once

#include <stdio.h>

#include "port/captured.h"

struct capture_map;

/* NULL unless `stream` is a regular file in the plain native format. Records begin at its position. */
struct capture_map *capture_map_open(FILE *stream, uint32_t snap_len);
/* Stops short at the first record that it leaves to libpcap; `stream` is then there. The bytes last until the
 * close. */
unsigned capture_map_read(struct capture_map *map, uint8_t format, unsigned most, captured_fn *take,
			  void *user);
void capture_map_close(struct capture_map *map);
