/* Queues that lead from one port of a NIC straight to the other. They follow the workers' queues. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool hairpin_is_offered(uint16_t id);
/* On a device configured with one more queue of each kind. The peer must have as many. */
bool hairpin_set_up(uint16_t id, uint16_t peer_id, uint16_t rx_queue, uint16_t tx_queue);
