/* Puts the fragments of a call over UDP in order. Each direction follows one fragmented call at a time. */
#pragma once

#include "protocol/smb/rpc.h"

struct rpc_fragments;

/* Takes any datagram. `fragments` is the direction's, and starts as NULL. */
void rpc_fragments_take(struct parse *parse, struct rpc *rpc, struct rpc_fragments **fragments,
			struct span bytes);
/* Lets rules see what there is of an unfinished call, and frees it. */
void rpc_fragments_finish(struct parse *parse, struct rpc *rpc, struct rpc_fragments **fragments);
