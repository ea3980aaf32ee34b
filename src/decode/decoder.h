/* What every layer of decoding is given. */
#pragma once

#include "base/counters.h"
#include "base/settings.h"
#include "decode/packet.h"

enum link_type {
	LINK_ETHERNET,
	LINK_LOOPBACK,
	LINK_RAW,
	LINK_COOKED,
	LINK_COOKED2,
	LINK_PPP,
	LINK_CISCO_HDLC,
};

struct decoder {
	const struct settings *settings;
	struct counters *counters;
};
