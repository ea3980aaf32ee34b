/*
 * With many flows, fetching a parser, its message and its body costs a tiny segment more than scanning it
 * does. So in a parser's lull, such segments stay in the raw window and go to it together. No verdict waits:
 * no rule is waiting for those bytes, each has been through the raw scan, which has the body's patterns too,
 * and the first segment that holds any pattern takes the others along at once.
 */
#pragma once

#include "detect/detector.h"

enum { MAX_ARREARS = UINT8_MAX };

/* Whether the packet leaves the flow's arrears as they are, or may join them. */
static inline bool arrears_admit(const struct flow *flow, const struct packet *packet,
				 enum direction direction)
{
	const struct span bytes = packet_payload(packet);
	return !bytes.len ||
	       (flow->arrears + bytes.len <= flow->max_arrears && flow->last_speaker == 1 + direction &&
		!(flow->arrears_end_with_line && memchr(bytes.data, '\n', bytes.len)));
}

/* What rules want of the body may have changed, so its next bytes go to the parser. */
static inline void arrears_stop(struct flow *flow)
{
	flow->max_arrears = flow->arrears;
}

/* Call it when the parser has had a routine segment. `detect.matcher=none` is the plain twin. */
static inline void arrears_start(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	const struct lull lull = detector->parse.lull;
	if (!lull.len || detector->graph || detector->explanation || detector->ruleset->unfiltered)
		return;
	flow->max_arrears =
		(uint8_t)min_u64(min_u64(lull.len, MAX_ARREARS), detector->settings->stream_window);
	flow->arrears_end_with_line = lull.ends_with_line;
}

/* Adds bytes that were admitted, and that raw rules have just seen. False if the parser must have all now. */
static inline bool arrears_add(struct detector *detector, size_t len)
{
	detector->match.flow->arrears += len;
	return detector->reached == REACHED_SCANNED && !detector->delivered_hits.count;
}

/* Ends the arrears, and delivers them for the caller to parse. */
struct span arrears_take(struct detector *detector);
/* Ends the arrears, and parses them. */
void arrears_settle(struct detector *detector);
