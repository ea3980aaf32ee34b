/* The kernel's table of the queues that programs have taken in this network namespace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Only root may open it. -1 if there is none. */
int queue_table_open(void);
/* False if no program has the queue. `lost` counts packets that found it full. */
bool queue_table_find(int table, uint16_t number, uint64_t *lost);
