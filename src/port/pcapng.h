/*
 * libpcap refuses a pcapng file whose interfaces differ in link type or snap length, as merged captures do.
 * This stream shows it the file with all interfaces alike, and remembers what each really is.
 */
#pragma once

#include <stdio.h>

enum { PCAPNG_FIRST_BYTE = 0x0a };

struct pcapng;

/* Takes `source`. Closing the result closes it, and frees `*reader`. NULL if memory runs out. */
FILE *pcapng_open(FILE *source, struct pcapng **reader);
/* The LINKTYPE_ of the packet that libpcap read last. */
unsigned pcapng_link_type(const struct pcapng *reader);
