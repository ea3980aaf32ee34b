/* Flow records as IPFIX (RFC 7011). Each message is one entry of an outlet. */
#pragma once

#include "output/outlet.h"
#include "output/queued.h"

struct ipfix;

struct ipfix *ipfix_create(struct outlet *outlet, uint32_t domain);
/* One IPFIX record for each direction that has had packets. */
void ipfix_add(struct ipfix *ipfix, const struct queued *event);
/* Ends the message being filled. */
void ipfix_flush(struct ipfix *ipfix);
void ipfix_destroy(struct ipfix *ipfix);
