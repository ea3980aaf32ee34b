#include "decode/datagram.h"

#include "decode/layers.h"
#include "decode/sum.h"

enum { UNIT = 8 }; /* fragments start at multiples of this */

enum { RUN = 8 * UNIT };

struct chunk {
	uint8_t data[CHUNK_DATA_BYTES];
	uint8_t has_unit[CHUNK_DATA_BYTES / UNIT / 8];
};

struct place {
	size_t offset;
	bool is_last;
};

static const uint8_t *fragment_header6(const struct packet *fragment)
{
	return fragment->data + fragment->payload - FRAGMENT6_BYTES;
}

uint32_t fragment_id(const struct packet *fragment)
{
	return fragment->ip_version == 4 ? load_be16(fragment->data + fragment->l3 + IPV4_ID)
					 : load_be32(fragment_header6(fragment) + FRAGMENT6_ID);
}

static struct place place_of(const struct packet *fragment)
{
	if (fragment->ip_version == 4) {
		uint16_t field = load_be16(fragment->data + fragment->l3 + IPV4_FRAGMENT);
		return (struct place){ (field & IPV4_OFFSET) * UNIT, !(field & IPV4_MORE) };
	}
	uint16_t field = load_be16(fragment_header6(fragment) + FRAGMENT6_PLACE);
	return (struct place){ field & FRAGMENT6_OFFSET, !(field & FRAGMENT6_MORE) };
}

static struct chunk *chunk_for(struct datagram *datagram, struct arena *arena, size_t offset)
{
	struct chunk **chunk = &datagram->chunks[offset / CHUNK_DATA_BYTES];
	if (!*chunk && (*chunk = arena_alloc(arena, sizeof **chunk))) {
		memset((*chunk)->has_unit, 0, sizeof(*chunk)->has_unit);
		datagram->memory += sizeof **chunk;
	}
	return *chunk;
}

static enum fit add_unit(struct datagram *datagram, struct chunk *chunk, size_t at, struct span bytes)
{
	uint8_t *bits = &chunk->has_unit[at / UNIT / 8];
	uint8_t bit = 1 << (at / UNIT % 8);
	if (*bits & bit)
		return memcmp(chunk->data + at, bytes.data, bytes.len) ? FIT_CONFLICT : FIT_OVERLAP;
	*bits |= bit;
	memcpy(chunk->data + at, bytes.data, bytes.len);
	datagram->received += bytes.len;
	return FIT_NEW;
}

static enum fit add_bytes(struct datagram *datagram, struct arena *arena, size_t offset, struct span bytes)
{
	enum fit fit = FIT_NEW;
	for (size_t done = 0; done < bytes.len; done += UNIT) {
		struct chunk *chunk = chunk_for(datagram, arena, offset + done);
		if (!chunk)
			return FIT_NO_ROOM;
		size_t at = (offset + done) % CHUNK_DATA_BYTES;
		/* Eight new units at once. */
		if (!(at % RUN) && bytes.len - done >= RUN && !chunk->has_unit[at / RUN]) {
			chunk->has_unit[at / RUN] = UINT8_MAX;
			memcpy(chunk->data + at, bytes.data + done, RUN);
			datagram->received += RUN;
			done += RUN - UNIT;
			continue;
		}
		struct span unit = { bytes.data + done, min_u64(UNIT, bytes.len - done) };
		fit = max_u64(fit, add_unit(datagram, chunk, at, unit));
	}
	return fit;
}

/* In IPv6 only the first fragment says which protocol the data is, so two first fragments must agree on it.
 */
static enum fit add_headers(struct datagram *datagram, struct arena *arena, const struct packet *first)
{
	if (datagram->headers)
		return first->ip_version == 6 && datagram->headers[datagram->headers_len - FRAGMENT6_BYTES] !=
							 first->ip_proto
			       ? FIT_CONFLICT
			       : FIT_NEW;
	if (!(datagram->headers = arena_alloc(arena, first->payload)))
		return FIT_NO_ROOM;
	memcpy(datagram->headers, first->data, first->payload);
	datagram->l3 = first->l3;
	datagram->headers_len = first->payload;
	datagram->memory += first->payload;
	return FIT_NEW;
}

static bool contradicts_length(const struct datagram *datagram, size_t end, bool is_last)
{
	return (datagram->has_last && end > datagram->reach) || (is_last && end < datagram->reach);
}

enum fit datagram_add(struct datagram *datagram, struct arena *arena, const struct packet *fragment)
{
	struct place place = place_of(fragment);
	struct span bytes = packet_payload(fragment);
	if (place.offset + bytes.len > UINT16_MAX || fragment->flags & PACKET_BAD_CHECKSUM)
		return FIT_MALFORMED;
	/* Receivers differ over these. A passive run goes on as the lenient ones do. */
	size_t excess = place.is_last ? 0 : bytes.len % UNIT;
	enum fit fit = excess || !bytes.len ? FIT_MALFORMED : FIT_NEW;
	bytes.len -= excess;

	size_t end = place.offset + bytes.len;
	if (contradicts_length(datagram, end, place.is_last))
		return FIT_CONFLICT;
	datagram->reach = max_u64(datagram->reach, end);
	datagram->has_last |= place.is_last;
	if (!place.offset)
		fit = max_u64(fit, add_headers(datagram, arena, fragment));
	return max_u64(fit, add_bytes(datagram, arena, place.offset, bytes));
}

bool datagram_overlaps(const struct datagram *datagram, const struct packet *fragment)
{
	const size_t offset = place_of(fragment).offset,
		     end = min_u64(offset + fragment->payload_len, datagram->reach);
	for (size_t at = offset; at < end; at += UNIT) {
		const struct chunk *chunk = datagram->chunks[at / CHUNK_DATA_BYTES];
		const size_t unit = at % CHUNK_DATA_BYTES / UNIT;
		if (chunk && chunk->has_unit[unit / 8] & 1 << unit % 8)
			return true;
	}
	return false;
}

bool datagram_complete(const struct datagram *datagram)
{
	return datagram->has_last && datagram->received == datagram->reach;
}

size_t datagram_len(const struct datagram *datagram)
{
	return datagram->headers_len + datagram->reach;
}

/* Unlinks the fragment header, which ends the chain. */
static void unlink_fragment_header(uint8_t *ip, const uint8_t *fragment_header)
{
	uint8_t *next = ip + IPV6_NEXT;
	for (uint8_t *header = ip + IPV6_BYTES; header < fragment_header;) {
		size_t len = ip_extension_len(*next, header);
		next = header;
		header += len;
	}
	*next = fragment_header[0];
}

static void make_ipv4_whole(uint8_t *ip)
{
	wire_put16(ip + IPV4_FRAGMENT, 0);
	wire_put16(ip + IPV4_CHECKSUM, 0);
	uint16_t checksum = ~sum_fold(sum_bytes_plain(ip, ipv4_header_len(ip)));
	memcpy(ip + IPV4_CHECKSUM, &checksum, sizeof checksum);
}

size_t datagram_write(const struct datagram *datagram, uint8_t *frame)
{
	memcpy(frame, datagram->headers, datagram->headers_len);
	uint8_t *ip = frame + datagram->l3;
	bool is_v4 = ip[0] >> 4 == 4;
	uint8_t *data = frame + datagram->headers_len - (is_v4 ? 0 : FRAGMENT6_BYTES);
	if (!ip_put_length(ip, data - ip + datagram->reach))
		return 0;
	if (is_v4)
		make_ipv4_whole(ip);
	else
		unlink_fragment_header(ip, data);
	for (size_t at = 0; at < datagram->reach; at += CHUNK_DATA_BYTES)
		memcpy(data + at, datagram->chunks[at / CHUNK_DATA_BYTES]->data,
		       min_u64(CHUNK_DATA_BYTES, datagram->reach - at));
	return data - frame + datagram->reach;
}

void datagram_clear(struct datagram *datagram, struct arena *arena)
{
	for (size_t i = 0; i < MAX_CHUNKS; i++)
		arena_free(arena, datagram->chunks[i]);
	arena_free(arena, datagram->headers);
	*datagram = (struct datagram){ 0 };
}
