/* One capture file, read through libpcap. */
#pragma once

#include "base/error.h"
#include "port/link.h"

struct captured {
	struct span bytes; /* last until the next read */
	uint64_t time_us;
	uint32_t wire_len;
	uint8_t format; /* index into link_formats */
};

struct capture_file;

/* Takes the frame of this index among those read at once. */
typedef void captured_fn(void *user, unsigned index, const struct captured *frame);

/* "-" is standard input. Borrows `path`. */
struct capture_file *capture_file_open(const char *path, struct error *error);
/* Has records read in place if the file allows it. The caller closes the map, once no frame points into it.
 */
struct capture_map *capture_file_map(struct capture_file *file);
/* False at the end, or where the file is cut off or damaged, which it reports. */
bool capture_file_read(struct capture_file *file, struct captured *frame);
/* Several at once, while they come from the map, and so last as long as it does. */
unsigned capture_file_read_mapped(struct capture_file *file, unsigned most, captured_fn *take, void *user);
void capture_file_close(struct capture_file *file);
