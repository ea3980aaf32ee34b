/* The link-layer formats that a capture may have, and BPF filters over them. */
#pragma once

#include "base/error.h"
#include "decode/decode.h"

struct link_format {
	enum link_type link;
	uint16_t file_type; /* LINKTYPE_, as files have it */
	uint16_t pcap_type; /* DLT_, as libpcap has it */
};

enum { FORMAT_ETHERNET = 0, LINK_FORMATS = 12 };

extern const struct link_format link_formats[LINK_FORMATS];

/* Both give an index into the table. This one takes either kind of number, and gives -1 if it is unknown. */
int link_format_find(unsigned type);
unsigned link_format_of(enum link_type link);

/* Never changes, and is shared by all workers. */
struct filter;

struct filter *filter_create(const char *expression, struct error *error);
void filter_destroy(struct filter *filter);
/* An expression that means nothing for this format, as `ether host` on raw IP, selects every frame. */
bool filter_selects(const struct filter *filter, unsigned format, struct span frame, uint32_t wire_len);
