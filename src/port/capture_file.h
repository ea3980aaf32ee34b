/* One capture file, read through libpcap. */
#pragma once

#include "base/error.h"
#include "port/captured.h"
#include "port/link.h"

struct capture_file;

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
