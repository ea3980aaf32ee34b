/* Where a run stands in an upgrade. All zero is a run that has nothing to do with one. */
#pragma once

#include "control/upgrade/launcher.h"
#include "control/upgrade/message.h"

/* The old weir's part. */
struct handover {
	struct launcher launcher;
	enum {
		HANDOVER_NONE,
		HANDOVER_AWAITED,
		HANDOVER_BEGUN /* the new weir is ready, and there is no way back */
	} stage;
	int channel;
	double deadline_s;
	pid_t successor;
	struct error outcome; /* of the last upgrade, in words */
	bool has_succeeded;
};

/* The new weir's. */
struct takeover {
	bool is_upgrade, has_taken_over;
	enum port_sharing sharing;
	struct upgrade_message claims, queues;
};
