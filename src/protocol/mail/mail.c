#include "protocol/mail/mail.h"

#include "protocol/mail/email.h"
#include "protocol/worker.h"

static bool get(struct parse *parse, struct message *base, const struct field_request *request,
		struct span *value)
{
	return file_get(parse, &CONTAINER_OF(base, struct mail, base)->file, request->field, value);
}

struct mail *mail_begin(struct parse *parse)
{
	struct mail *mail = parse_wants_files(parse) ? parse_zalloc(parse, sizeof *mail) : NULL;
	if (!mail)
		return NULL;
	mail->file.is_hidden = parse_files_are_for_trial(parse, 0);
	mail->mime = mime_create_mail(parse, &mail->base, &mail->file);
	if (!mail->mime) {
		arena_free(parse->arena, mail);
		return NULL;
	}
	message_begin(parse, &mail->base, parse->direction, get);
	return mail;
}

void mail_write(struct parse *parse, struct mail *mail, struct span bytes)
{
	if (mail && mail->email)
		email_write(parse, mail->email, bytes);
	if (mail && mail->mime)
		mime_write(parse, mail->mime, bytes);
}

void mail_end(struct parse *parse, struct mail **mail)
{
	if (!*mail)
		return;
	mime_finish(parse, (*mail)->mime);
	message_end(parse, &(*mail)->base);
	mime_destroy(parse, (*mail)->mime);
	arena_free(parse->arena, *mail);
	*mail = NULL;
}

/* Passes on whole runs of lines, up to one that begins with a dot. */
static void write_undotted_lines(struct parse *parse, struct mail *mail, uint8_t *state, struct span *input)
{
	struct span rest = *input, line;
	do
		line = text_take_line(&rest);
	while (rest.len && *rest.data != '.');
	mail_write(parse, mail, text_take(input, input->len - rest.len));
	*state = text_ends_with(line, '\n') ? DOTTED_LINE_START : DOTTED_IN_LINE;
}

bool mail_write_dotted(struct parse *parse, struct mail *mail, uint8_t *state, struct span *input)
{
	while (input->len) {
		uint8_t c = *input->data;
		if (*state >= DOTTED_DOT && c == '\n') {
			span_take(input, 1);
			*state = DOTTED_LINE_START;
			return true;
		}
		if ((*state == DOTTED_LINE_START && c == '.') || (*state == DOTTED_DOT && c == '\r')) {
			span_take(input, 1);
			*state = c == '.' ? DOTTED_DOT : DOTTED_DOT_CR;
			continue;
		}
		if (*state >= DOTTED_DOT && mail && mail->email)
			email_note_doubled_dot(parse, mail->email);
		if (*state == DOTTED_DOT_CR)
			mail_write(parse, mail, SPAN("\r"));
		write_undotted_lines(parse, mail, state, input);
	}
	return false;
}
