#include "port/link.h"

#include <pcap/dlt.h>

enum { FILE_TYPE_RAW = 101, OPENBSD_RAW = 14 };

/* The first row of each link type is its usual one. */
const struct link_format link_formats[] = {
	[FORMAT_ETHERNET] = { LINK_ETHERNET, DLT_EN10MB, DLT_EN10MB },
	{ LINK_LOOPBACK, DLT_NULL, DLT_NULL },
	{ LINK_LOOPBACK, DLT_LOOP, DLT_LOOP },
	{ LINK_RAW, FILE_TYPE_RAW, DLT_RAW },
	{ LINK_RAW, OPENBSD_RAW, DLT_RAW },
	{ LINK_RAW, DLT_IPV4, DLT_IPV4 },
	{ LINK_RAW, DLT_IPV6, DLT_IPV6 },
	{ LINK_COOKED, DLT_LINUX_SLL, DLT_LINUX_SLL },
	{ LINK_COOKED2, DLT_LINUX_SLL2, DLT_LINUX_SLL2 },
	{ LINK_PPP, DLT_PPP, DLT_PPP },
	{ LINK_PPP, DLT_PPP_SERIAL, DLT_PPP_SERIAL },
	{ LINK_CISCO_HDLC, DLT_C_HDLC, DLT_C_HDLC },
};

int link_format_find(unsigned type)
{
	for (int i = 0; i < LINK_FORMATS; i++)
		if (link_formats[i].file_type == type || link_formats[i].pcap_type == type)
			return i;
	return -1;
}

unsigned link_format_of(enum link_type link)
{
	unsigned format = 0;
	while (link_formats[format].link != link)
		format++;
	return format;
}
