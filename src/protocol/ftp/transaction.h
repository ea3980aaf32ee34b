/* A command with its replies, as rules and the `ftp` record see them. */
#pragma once

#include "protocol/record/exchange.h"

enum ftp_field {
	FTP_COMMAND,
	FTP_COMMAND_DATA,
	FTP_MODE,
	FTP_DYNAMIC_PORT,
	FTP_BOUNCE,
	FTP_REPLY,
	FTP_COMPLETION_CODE,
	FTP_REPLY_RECEIVED,
	FTP_EVENT,
	FTP_FIELDS
};

enum ftp_event {
	FTP_COMMAND_TOO_LONG,
	FTP_REPLY_TOO_LONG,
	FTP_TOO_MANY_TRANSACTIONS,
	FTP_FILE_BEFORE_PORT,
	FTP_FILE_WITHOUT_NAME,
	FTP_EVENTS
};

enum ftp_mode { FTP_NO_MODE, FTP_ACTIVE, FTP_PASSIVE };

/* One line of either side, and what control.c made of it. */
struct ftp_line {
	struct span text;
	uint64_t events;
	uint16_t port; /* that it arranges, or 0 */
	uint8_t mode;
	bool is_bounce; /* it names a host other than the client */
};

extern const struct field ftp_fields[FTP_FIELDS];
extern const char *const ftp_events[FTP_EVENTS];
extern const struct record_type ftp_record;

void ftp_offer_command(struct parse *parse, struct exchange_list *waiting, struct ftp_line line);
void ftp_offer_reply(struct parse *parse, struct exchange_list *waiting, struct ftp_line line);
