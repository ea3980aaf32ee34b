/* The parts of an EVE event. Each adds members to the event's object. */
#pragma once

#include "base/json.h"
#include "output/format.h"

/* One event on its way into one log. */
struct eve {
	struct text *out;
	const struct queued *event;
	const struct eve_log *log;
	const struct format_context *context;
};

/* Whether the log takes fields that Suricata's schema does not have, and keeps weir's own spellings. */
static inline bool eve_is_native(const struct eve *eve)
{
	return eve_log_has(eve->log, EVE_LOG, LOG_NATIVE);
}

/* eve_values.c */

void eve_put_time(struct text *out, const char *key, uint64_t time_us);
void eve_put_address(const struct eve *eve, const char *key, address_t address, unsigned ip_version);
void eve_put_protocol(struct text *out, uint8_t ip_proto);
/* `src_ip`, `src_port`, `dest_ip` and `dest_port`. */
void eve_put_ends(const struct eve *eve, const struct queued *event);
void eve_put_ether(const struct eve *eve);
/* `metadata`, with the flow's flowbits and flowints, and `traffic`. */
void eve_put_flowvars(const struct eve *eve);

/* eve_alert.c */

/* The address that a proxy gave for the client, if the log's `xff` options ask; returns its IP version, or 0.
 */
unsigned eve_proxied_client(const struct eve *eve, address_t *address);
void eve_put_rule(const struct eve *eve);
void eve_put_verdict(const struct eve *eve);
void eve_put_payload(const struct eve *eve);

/* eve_packet.c */

void eve_put_drop(const struct eve *eve);
void eve_put_tunnel(const struct eve *eve);
/* At most so many of its bytes. */
void eve_put_packet(const struct eve *eve, size_t most);

/* eve_flow.c */

/* What alerts, drops and limits say of their flow. */
void eve_put_flow_so_far(const struct eve *eve);
void eve_put_flow(const struct eve *eve);
/* For the event's direction. */
void eve_put_netflow(const struct eve *eve);
