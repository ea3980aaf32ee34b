/*
 * The data connections that FTP control connections have arranged. The two may reach different workers, so
 * this is the one table that all workers share. Nobody waits: an entry being written reads as absent.
 */
#pragma once

#include "protocol/file.h"

enum transfer_kind { TRANSFER_UNKNOWN, TRANSFER_RETRIEVE, TRANSFER_STORE, TRANSFER_LISTING };

struct expectation {
	uint8_t kind;
	uint8_t name_len;
	uint8_t name[FILE_NAME_MOST];
};

/*
 * An entry is known by the address and port that listen, and the address that will connect.
 * So a host can give away only its own ports, and a made-up PORT
 * command cannot take a server's next flow away from the HTTP rules.
 */
struct listener {
	enum direction side; /* an index into parse->address */
	uint16_t port;
};

/* Adds or replaces. When its set of four is full, the oldest gives way, and is counted if it was still due.
 */
void expect_put(struct parse *parse, struct listener listener, const struct expectation *expectation);
bool expect_has(const struct parse *parse, struct listener listener);
/* Removes the entry, since a port serves one transfer. */
bool expect_take(const struct parse *parse, struct listener listener, struct expectation *expectation);
