/*
 * Each read stops at the end of a block, and libpcap reads no further than the block it wants, so the last
 * block begun is that of the last packet. The layouts are those of draft-ietf-opsawg-pcapng, section 4.
 */
#include "port/pcapng.h"

#include <pcap/dlt.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/heap.h"

enum {
	BLOCK_INTERFACE = 1,
	BLOCK_OLD_PACKET = 2,
	BLOCK_SIMPLE_PACKET = 3,
	BLOCK_PACKET = 6,
	BLOCK_SECTION = 0x0a0d0d0a,
	BYTE_ORDER_MARK = 0x1a2b3c4d,
};

/* Every block has a type, a length and at least four more bytes. An interface's snap length follows those. */
enum { LENGTH_AT = 4, BODY_AT = 8, HEAD_BYTES = 12, INTERFACE_HEAD_BYTES = 16 };
enum { MAX_INTERFACES = 65536, LINK_TYPE_UNKNOWN = UINT16_MAX };

struct pcapng {
	FILE *source;
	bool big_endian;
	size_t block_left;
	uint32_t interface;
	uint16_t *link_types;
	size_t interface_count;
};

static uint32_t load32(const struct pcapng *reader, const uint8_t *at)
{
	return reader->big_endian ? load_be32(at) : load_le32(at);
}

static uint16_t load16(const struct pcapng *reader, const uint8_t *at)
{
	return reader->big_endian ? load_be16(at) : load_le16(at);
}

/* Makes it Ethernet with no snap length. Returns the new size of the head. */
static size_t disguise_interface(struct pcapng *reader, uint8_t *head)
{
	if (reader->interface_count < MAX_INTERFACES)
		*APPEND(reader->link_types, reader->interface_count) = load16(reader, head + BODY_AT);
	size_t more = fread_unlocked(head + HEAD_BYTES, 1, INTERFACE_HEAD_BYTES - HEAD_BYTES, reader->source);
	memset(head + BODY_AT, 0, INTERFACE_HEAD_BYTES - BODY_AT);
	head[BODY_AT + reader->big_endian] = DLT_EN10MB;
	return HEAD_BYTES + more;
}

/* Returns how many bytes it put in `head`. Whatever is malformed is left for libpcap to report. */
static size_t begin_block(struct pcapng *reader, uint8_t head[INTERFACE_HEAD_BYTES])
{
	size_t got = fread_unlocked(head, 1, HEAD_BYTES, reader->source);
	if (got < HEAD_BYTES)
		return got;
	switch (load32(reader, head)) {
	case BLOCK_SECTION:
		reader->big_endian = load_be32(head + BODY_AT) == BYTE_ORDER_MARK;
		free(reader->link_types);
		reader->link_types = NULL;
		reader->interface_count = 0;
		break;
	case BLOCK_INTERFACE:
		got = disguise_interface(reader, head);
		break;
	case BLOCK_PACKET:
		reader->interface = load32(reader, head + BODY_AT);
		break;
	case BLOCK_OLD_PACKET:
		reader->interface = load16(reader, head + BODY_AT);
		break;
	case BLOCK_SIMPLE_PACKET:
		reader->interface = 0;
		break;
	default:
		break;
	}
	reader->block_left = max_u64(load32(reader, head + LENGTH_AT), got) - got;
	return got;
}

/* `size` is that of the stream's buffer, so a block's head always fits. */
static ssize_t read_stream(void *cookie, char *buffer, size_t size)
{
	struct pcapng *reader = cookie;
	size_t head = reader->block_left ? 0 : begin_block(reader, (uint8_t *)buffer);
	size_t rest =
		fread_unlocked(buffer + head, 1, min_u64(size - head, reader->block_left), reader->source);
	reader->block_left -= rest;
	return ferror_unlocked(reader->source) ? -1 : (ssize_t)(head + rest);
}

static int close_stream(void *cookie)
{
	struct pcapng *reader = cookie;
	int result = fclose(reader->source);
	free(reader->link_types);
	free(reader);
	return result;
}

FILE *pcapng_open(FILE *source, struct pcapng **reader)
{
	*reader = heap_zalloc(1, sizeof **reader);
	(*reader)->source = source;
	FILE *stream = fopencookie(*reader, "r",
				   (cookie_io_functions_t){ .read = read_stream, .close = close_stream });
	if (!stream)
		close_stream(*reader);
	return stream;
}

unsigned pcapng_link_type(const struct pcapng *reader)
{
	return reader->interface < reader->interface_count ? reader->link_types[reader->interface]
							   : LINK_TYPE_UNKNOWN;
}
