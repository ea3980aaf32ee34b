/* One mail message in transit, as SMTP, POP3 and IMAP all carry it. */
#pragma once

#include "protocol/command.h"

struct mail {
	struct message base;
	struct file file;
	struct mime *mime;   /* NULL while its bytes are not wanted */
	struct email *email; /* optional */
};

/* NULL if no rule reads files or there is no memory; the other calls then do nothing but follow the framing.
 */
struct mail *mail_begin(struct parse *parse);
void mail_write(struct parse *parse, struct mail *mail, struct span bytes);
/* Sets `*mail` to NULL. */
void mail_end(struct parse *parse, struct mail **mail);

/* Where a message that a lone dot ends has got to (RFC 5321 4.5.2). */
enum dotted { DOTTED_LINE_START, DOTTED_IN_LINE, DOTTED_DOT, DOTTED_DOT_CR };

/* Takes input up to the lone dot, and returns whether it met it. `*state` is an enum dotted. */
bool mail_write_dotted(struct parse *parse, struct mail *mail, uint8_t *state, struct span *input);
