/* Taking TCP and UDP flows into another process, for an upgrade or a restart. Between bursts only. */
#pragma once

#include "base/saved.h"
#include "pipeline/engine.h"

/* One SAVED_FLOW record for each. */
void engine_save_flows(struct engine *engine, struct saver *saver);
void engine_save_flow(struct engine *engine, const struct flow *flow, struct saver *saver);

/* A packet from the client to the server of a saved flow, with nothing but what tells its flow. */
struct flow_probe {
	struct packet packet;
	uint8_t header[40];
};

/* Takes the first fields of a record. False if they are no flow's. */
bool flow_probe_read(struct flow_probe *probe, struct span *fields);
/* Takes the rest. NULL if there is no room for the flow. */
struct flow *engine_restore_flow(struct engine *engine, struct flow_probe *probe, struct span fields);
