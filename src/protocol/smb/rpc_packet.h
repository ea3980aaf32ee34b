/* The layout of DCE/RPC's packets (C706, 12.6), for rpc.c and the record. */
#pragma once

#include "protocol/value.h"

enum { UUID_LEN = 16 };

/* An interface that the client asked to call by a short number. dcerpc.iface's value is an array of them. */
struct rpc_context {
	uint8_t uuid[UUID_LEN]; /* in the order it is written */
	uint16_t id, version, minor_version;
	bool in_first_fragment;
	bool answered;
};

enum rpc_type {
	RPC_TYPE_REQUEST = 0,
	RPC_TYPE_RESPONSE = 2,
	RPC_TYPE_FAULT = 3,
	RPC_TYPE_BIND = 11,
	RPC_TYPE_BIND_ACK = 12,
	RPC_TYPE_BIND_NAK = 13,
	RPC_TYPE_ALTER_CONTEXT = 14,
	RPC_TYPE_ALTER_CONTEXT_ACK = 15,
	RPC_TYPE_AUTH3 = 16,
	RPC_MAX_TYPE = 20,
};

/* Places and values in a connection's packets. */
enum {
	CONNECTION_VERSION = 5,
	RPC_AT_TYPE = 2,
	RPC_AT_FLAGS = 3,
	RPC_AT_FORMAT = 4,
	RPC_AT_LENGTH = 8,
	RPC_AT_AUTH_LENGTH = 10,
	RPC_AT_CALL_ID = 12,
	RPC_AT_CONTEXT = 20,
	RPC_AT_OPERATION = 22,
	RPC_AT_BODY = 24,
	RPC_FLAG_FIRST = 0x01,
	RPC_FLAG_LAST = 0x02,
	RPC_FLAG_OBJECT = 0x80,
	RPC_FORMAT_LITTLE_ENDIAN = 0x10,
	RPC_FORMAT_EBCDIC = 0x01,
	SYNTAX_LEN = UUID_LEN + 4,
	RESULT_LEN = 4 + SYNTAX_LEN,
	LIST_HEADER_LEN = 4,
	AUTH_HEADER_LEN = 8,
};

static inline bool rpc_is_big_endian(const uint8_t *header)
{
	return !(header[RPC_AT_FORMAT] & RPC_FORMAT_LITTLE_ENDIAN);
}

static inline uint16_t rpc_load16(const uint8_t *header, const uint8_t *at)
{
	return rpc_is_big_endian(header) ? load_be16(at) : load_le16(at);
}

static inline uint32_t rpc_load32(const uint8_t *header, const uint8_t *at)
{
	return rpc_is_big_endian(header) ? load_be32(at) : load_le32(at);
}

/* The major version is the low half of a 32-bit number. */
static inline struct rpc_context rpc_read_interface(const uint8_t *header, const uint8_t *uuid,
						    const uint8_t *version)
{
	static const uint8_t swapped[] = { 3, 2, 1, 0, 5, 4, 7, 6 };
	struct rpc_context context = { .version = rpc_is_big_endian(header) ? load_be16(version + 2)
									    : load_le16(version) };
	context.minor_version = rpc_load16(header, rpc_is_big_endian(header) ? version : version + 2);
	memcpy(context.uuid, uuid, UUID_LEN);
	for (size_t i = 0; i < sizeof swapped && !rpc_is_big_endian(header); i++)
		context.uuid[i] = uuid[swapped[i]];
	return context;
}

/* The results in the answer to a bind, each of RESULT_LEN bytes, in the order of asking. */
static inline struct span rpc_bind_results(struct span packet)
{
	if (packet.len < RPC_AT_BODY + 2)
		return (struct span){ 0 };

	const size_t address_end = RPC_AT_BODY + 2 + rpc_load16(packet.data, packet.data + RPC_AT_BODY);
	struct span rest = span_from(packet, (address_end + 3) & ~(size_t)3);
	const uint8_t *list = span_take(&rest, LIST_HEADER_LEN);

	return span_part(rest, 0, list ? (size_t)*list * RESULT_LEN : 0);
}
