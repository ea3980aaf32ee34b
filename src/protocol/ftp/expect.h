/*
 * The data connections that FTP control connections have arranged. The two may reach different workers, so
 * this is the one table that all workers share. Nobody waits: an entry being written reads as absent.
 */
#pragma once

#include "protocol/file.h"

enum transfer_kind {
	TRANSFER_UNKNOWN,
	TRANSFER_RETRIEVE,
	TRANSFER_STORE,
	TRANSFER_STORE_UNIQUE,
	TRANSFER_APPEND,
	TRANSFER_LISTING, /* this and those after it */
	TRANSFER_NAME_LISTING,
	TRANSFER_MACHINE_LISTING,
};

extern const struct named_number transfer_commands[];

enum { MAX_PATH_LEN = 1024 };

struct expectation {
	uint8_t kind;
	uint16_t name_len;
	uint8_t name[MAX_PATH_LEN];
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

/* Adds or replaces. With no room it meets a limit, since a flood must not push out what others arranged. */
void expect_put(struct parse *parse, struct listener listener, const struct expectation *expectation);
bool expect_has(const struct parse *parse, struct listener listener);
/* Removes the entry, since a port serves one transfer. */
bool expect_take(const struct parse *parse, struct listener listener, struct expectation *expectation);
/* By a command's word, in any letter case. */
enum transfer_kind transfer_kind_of(struct span word);
