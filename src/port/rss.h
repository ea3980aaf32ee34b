/*
 * Sets a NIC's receive-side scaling to pick the queue that port/spread.h would. Workers check each frame and
 * hand over any that came to the wrong one, so a NIC that hashes otherwise costs speed, never an alert.
 */
#pragma once

#include <rte_ethdev.h>

enum { MAX_RSS_KEY_BYTES = UINT8_MAX };

/* What to configure the device with. `key` must last until then. */
struct rte_eth_rss_conf rss_plan(const struct rte_eth_dev_info *info, uint8_t key[MAX_RSS_KEY_BYTES]);
/* The rest, once the device has started. False if the driver refused some of it. */
bool rss_apply(uint16_t id, const struct rte_eth_dev_info *info, uint16_t queues);
