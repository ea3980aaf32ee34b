/* What the `dcerpc` and `smb` records say of a call or a bind, and its answer. */
#pragma once

#include "protocol/record/record.h"
#include "protocol/smb/rpc.h"

/* Starts zeroed. */
struct rpc_summary {
	struct rpc_half {
		uint64_t stub_bytes;
		uint32_t fragments;
		uint8_t type;
	} request, response;
	struct kept interfaces;
	uint32_t call_id; /* over UDP, the sequence number */
	uint16_t operation;
	uint8_t version, minor_version;
	uint8_t activity[UUID_LEN];
	bool has_whole_request, is_complete;
};

/* These take a connection's packet, or a datagram. */

/* Whether the packet is more of this call: its request's next fragment, or its answer. */
bool rpc_summary_awaits(const struct rpc_summary *summary, struct span packet);
void rpc_summary_add(struct parse *parse, struct rpc_summary *summary, const struct rpc *rpc,
		     struct span packet);
void rpc_summary_describe(const struct rpc_summary *summary, bool in_smb, struct record *record);
