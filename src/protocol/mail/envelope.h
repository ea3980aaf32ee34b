/* One SMTP transaction (RFC 5321, 3.3): its sender, its recipients and its mail, as one message to rules. */
#pragma once

#include "protocol/mail/fields.h"
#include "protocol/mail/mail.h"
#include "protocol/mail/string_list.h"

/* The first member of SMTP's state. Starts zeroed. */
struct envelope {
	struct mail mail;
	struct kept helo; /* outlasts the transaction */
	struct kept sender;
	struct string_list recipients;
	uint64_t tx_id;
	bool is_open, has_data;
};

extern const struct field smtp_fields[SMTP_FIELDS];
extern const struct record_type smtp_record;

/* Begins a transaction if there is none. Returns the events that the command gives. */
uint64_t envelope_take_command(struct parse *parse, struct envelope *envelope, struct command command);
/* After this, write to its `mail`. */
void envelope_begin_data(struct parse *parse, struct envelope *envelope);
/* Ends and logs the transaction, if there is one. */
void envelope_close(struct parse *parse, struct envelope *envelope, bool is_whole);
