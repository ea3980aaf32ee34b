/*
 * Which worker a packet belongs to. Only the two addresses count, so both directions of a flow, its fragments
 * and its related connections meet on one worker. A NIC set up from these constants picks the same worker.
 */
#pragma once

#include "decode/packet.h"

/* Repeated, this makes a Toeplitz hash symmetric (Woo and Park, "Scalable TCP Session Monitoring", 2012). */
enum { SPREAD_KEY = 0x6d5a };
/* The shortest redirection table among the common NICs. */
enum { SPREAD_SLOTS = 128, MAX_WORKERS = 64 };

/* `workers.spread` */
enum { SPREAD_OUTER, SPREAD_INNER, SPREAD_PORTS };

/* The receive-side-scaling hash of an IP packet's addresses. */
uint32_t spread_hash(const struct packet *packet);

static inline unsigned spread_worker(uint32_t hash, unsigned workers)
{
	assert(workers > 0);
	return hash % SPREAD_SLOTS % workers;
}

/* With SPREAD_PORTS, the worker that the addresses choose hands the packet on by this. */
uint32_t spread_ports_hash(const struct packet *packet);

static inline unsigned spread_ports_worker(uint32_t hash, unsigned workers)
{
	return (unsigned)((uint64_t)hash * workers >> 32);
}

/* An FTP control connection is not handed on, so it is read before the data connections that it arranges. */
static inline bool spread_keeps(const struct packet *packet)
{
	enum { FTP_PORT = 21 };
	return packet->source_port == FTP_PORT || packet->destination_port == FTP_PORT;
}
