/* What rules and records learn of a mail besides its files: its headers, its links and its flaws. */
#pragma once

#include "protocol/mail/fields.h"
#include "protocol/mail/mime.h"
#include "protocol/record/record.h"

struct email;

/* Announces its fields on `message`. NULL if nothing wants them, or there is no memory. `mime` may be NULL.
 */
struct email *email_create(struct parse *parse, struct message *message, struct mime *mime);
/* Whether it would read the parts, and so needs a `mime`. */
bool email_reads_parts(const struct parse *parse);
/* Takes the mail's bytes, before its `mime` does. */
void email_write(struct parse *parse, struct email *email, struct span bytes);
/* A dot that SMTP added comes next. The body's MD5 is of the bytes as they were sent. */
void email_note_doubled_dot(const struct parse *parse, struct email *email);
/* Call it after mime_finish(). `is_whole` says whether the mail's end was seen. */
void email_finish(struct parse *parse, struct email *email, bool is_whole);
void email_destroy(struct parse *parse, struct email *email);

bool email_get(struct parse *parse, const struct email *email, const struct field_request *request,
	       struct span *value);
void email_describe(const struct email *email, struct record *record);
