/* DCE/RPC calls (The Open Group C706, chapter 12), whether they travel over TCP, UDP or an SMB pipe. */
#pragma once

#include "protocol/gather.h"
#include "protocol/smb/rpc_packet.h"

enum { RPC_HEADER_LEN = 16, RPC_DATAGRAM_HEADER_LEN = 80 };

/* Places and values in a datagram's header. */
enum {
	DATAGRAM_VERSION = 4,
	DATAGRAM_TYPE = 1,
	DATAGRAM_FLAGS = 2,
	DATAGRAM_INTERFACE = 24,
	DATAGRAM_ACTIVITY = 40,
	DATAGRAM_BOOT_TIME = 56,
	DATAGRAM_INTERFACE_VERSION = 60,
	DATAGRAM_SEQUENCE = 64,
	DATAGRAM_OPERATION = 68,
	DATAGRAM_HINTS = 70,
	DATAGRAM_BODY_LENGTH = 74,
	DATAGRAM_FRAGMENT_NUMBER = 76,
	DATAGRAM_FLAG_LAST = 0x02,
	DATAGRAM_FLAG_FRAGMENT = 0x04,
	MAX_DATAGRAM_TYPE = 10,
};

/* Rows of both protocols' field tables, counting from `first`. */
enum {
	RPC_INTERFACE,
	RPC_OPERATION,
	RPC_BODY,
	RPC_STUB,
	RPC_FIELDS,
	RPC_SMB_VERSION = RPC_FIELDS /* only in a pipe */
};

/* clang-format off */
#define RPC_ROWS(first) \
	[(first) + RPC_INTERFACE] = \
		{ "dcerpc.iface", { "dcerpc.iface dce_iface", "dce_iface", "dce_iface" }, \
		  .kind = FIELD_TEST, .directions = ON_BOTH, \
		  .parse = rpc_interface_parse, .test = rpc_interface_test, \
		  .help = "the interface called: UUID[,>VERSION][,any_frag]" }, \
	[(first) + RPC_OPERATION] = \
		{ "dcerpc.opnum", { "dcerpc.opnum dce_opnum", "dce_opnum", "dce_opnum" }, \
		  .kind = FIELD_TEST, .directions = ON_BOTH, \
		  .parse = rpc_operations_parse, .test = rpc_operations_test, \
		  .help = "the operation called is one of these: 15,18-20" }, \
	[(first) + RPC_BODY] = \
		{ "dcerpc.stub_data", { "dcerpc.stub_data dce_stub_data" }, .directions = ON_BOTH, \
		  .help = "a call's arguments or results, with its object and signature; fragments are joined" }, \
	[(first) + RPC_STUB] = \
		{ "dce_stub_data", { "", "dce_stub_data", "dce_stub_data" }, .directions = ON_BOTH, \
		  .help = "a call's arguments or results; fragments are joined" }
/* clang-format on */

struct rpc_call {
	struct message message;
	struct rpc *rpc;
	struct kept body; /* the first fragment's prefix, every stub, and the last fragment's trailer */
	uint16_t prefix_len, trailer_len;
	uint16_t context, operation;
	bool open;
	bool named;  /* `context` and `operation` are known */
	bool unseen; /* `body` has grown since rules last ran */
};

/* One connection or pipe. Starts zeroed, and may not move. */
struct rpc {
	struct gather gather[2];
	struct rpc_call call[2];
	struct kept contexts;
	/* Optional: sees a connection's packets before rules do, but for AUTH3, which only ends a bind. */
	void (*observe)(struct parse *parse, const struct rpc *rpc, struct span packet);
	uint8_t smb_version; /* 0 unless it is a pipe */
	uint8_t first_field; /* as given to RPC_ROWS */
};

/* Whether these RPC_HEADER_LEN bytes can begin a packet of a connection. */
bool rpc_is_header(const uint8_t *header);
bool rpc_is_from_client(const uint8_t *header);
void rpc_read_stream(struct parse *parse, struct rpc *rpc, struct span bytes);
void rpc_gap(struct parse *parse, struct rpc *rpc, uint64_t len);

bool rpc_is_datagram(struct span bytes);
/* These three take what rpc_is_datagram() accepts. */
bool rpc_datagram_is_call(const uint8_t *header);
uint16_t rpc_datagram_number(const uint8_t *header);
struct span rpc_datagram_body(struct span bytes);
/* Takes a request or response, or its next fragment. */
void rpc_read_datagram(struct parse *parse, struct rpc *rpc, struct span bytes);

void rpc_finish(struct parse *parse, struct rpc *rpc);

bool rpc_interface_parse(const char *text, enum dialect dialect, void *argument, struct error *error);
bool rpc_interface_test(const void *argument, struct span value);
bool rpc_operations_parse(const char *text, enum dialect dialect, void *argument, struct error *error);
bool rpc_operations_test(const void *argument, struct span value);
