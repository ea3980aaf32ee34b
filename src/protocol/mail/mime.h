/* Finds the files in a mail message or a form upload (RFC 2045, 2046, 7578), as the bytes arrive. */
#pragma once

#include "protocol/file.h"
#include "protocol/mail/transfer.h"

struct mime;

/* For a caller that wants more of a mail than its files. */
struct mime_observer {
	void (*attachment)(struct parse *parse, struct mime_observer *observer, struct span name);
	/* Optional: the decoded bytes of the parts that are text, and no attachment. Empty at the end of
	 * each. */
	void (*text)(struct parse *parse, struct mime_observer *observer, struct span bytes);
	/* Optional: an encoded part's bytes as they were sent, and a plain line feed after any part. */
	void (*encoded)(struct mime_observer *observer, enum transfer_encoding encoding, struct span bytes);
	bool has_long_boundary;
	bool is_unclosed; /* after mime_finish(): a multipart lacked its last delimiter */
};

/* Both write to `file` of `message`, and give NULL if there is no memory. */
struct mime *mime_create_mail(struct parse *parse, struct message *message, struct file *file);
/* Also NULL unless `content_type` is multipart, with a boundary. Only parts with a file name are files. */
struct mime *mime_create_form(struct parse *parse, struct message *message, struct file *file,
			      struct span content_type);
void mime_observe(struct mime *mime, struct mime_observer *observer);
void mime_write(struct parse *parse, struct mime *mime, struct span bytes);
/* Closes the last file. Its name lasts until mime_destroy(). */
void mime_finish(struct parse *parse, struct mime *mime);
void mime_destroy(struct parse *parse, struct mime *mime);
