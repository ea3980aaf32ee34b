/* Finds the files in a mail message or a form upload (RFC 2045, 2046, 7578), as the bytes arrive. */
#pragma once

#include "protocol/file.h"

struct mime;

/* Both write to `file` of `message`, and give NULL if there is no memory. */
struct mime *mime_create_mail(struct parse *parse, struct message *message, struct file *file);
/* Also NULL unless `content_type` is multipart, with a boundary. Only parts with a file name are files. */
struct mime *mime_create_form(struct parse *parse, struct message *message, struct file *file,
			      struct span content_type);
void mime_write(struct parse *parse, struct mime *mime, struct span bytes);
/* Closes the last file. Its name lasts until mime_destroy(). */
void mime_finish(struct parse *parse, struct mime *mime);
void mime_destroy(struct parse *parse, struct mime *mime);
