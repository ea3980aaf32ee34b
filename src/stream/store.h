/* The store's allowance for out-of-order bytes, which unlike a window's are never forgotten. */
#pragma once

#include "stream/window.h"

/*
 * Grants `bytes` to a holder that has `held` already, if it would then have no more than is free now. So the
 * greediest meets its limit first, and leaves as much again for the rest (Choudhury and Hahne's thresholds).
 */
bool store_reserve(struct store *store, size_t held, size_t bytes);
void store_unreserve(struct store *store, size_t bytes);
