/* SMB 2 and 3 commands (MS-SMB2 2.2). Offsets into bodies are as that document lays them out. */
#include "protocol/smb/smb2.h"

#include "protocol/events.h"

enum {
	MAX_BODY_READ = 80,
	ERROR_BODY_SIZE = 9,
	FIXED_BODY_LEN = 48, /* of a write, and enough of the others */
	READ_RESPONSE_LEN = 16,
	STATUS_PENDING = 0x103,
	MAX_LOGGED_BODY = 4096,
	PIPE_TRANSCEIVE = 0x0011c017,
};

/* MS-SMB2 3.3.5.2.7.2 */
static uint64_t file_asked(struct smb *smb, const struct smb_command *command, const uint8_t *body,
			   size_t offset)
{
	if (!smb2_is_related(command->message))
		smb->related_file = smb2_file_at(body, offset);
	return smb->related_file;
}

static void read_request(struct parse *parse, struct smb *smb, struct smb_command *command,
			 const uint8_t *body)
{
	switch (load_le16(command->message.data + SMB2_AT_COMMAND)) {
	case SMB2_SESSION_SETUP:
		smb_log_on(parse, smb2_buffer_at(command->message, body, 12));
		break;
	case SMB2_TREE_CONNECT:
		smb_ask_tree(parse, (struct smb_text){ smb2_buffer_at(command->message, body, 4), true });
		break;
	case SMB2_CREATE:
		smb->related_file =
			smb_ask_open(parse, smb, command,
				     (struct smb_text){ smb2_buffer_at(command->message, body, 44), true });
		break;
	case SMB2_CLOSE:
		smb_ask_close(parse, smb, command, file_asked(smb, command, body, 8));
		break;
	case SMB2_READ:
		command->position = load_le64(body + 8);
		smb_ask_about(parse, smb, command, file_asked(smb, command, body, 16));
		break;
	case SMB2_WRITE:
		command->position = load_le64(body + 8);
		smb_ask_about(parse, smb, command, file_asked(smb, command, body, 16));
		smb_carry(parse, smb, command, load_le16(body + 2), load_le32(body + 4));
		break;
	case SMB2_IOCTL:
		if (load_le32(body + 4) != PIPE_TRANSCEIVE)
			break;
		smb_ask_about(parse, smb, command, file_asked(smb, command, body, 8));
		smb_carry(parse, smb, command, load_le32(body + 24), load_le32(body + 28));
		break;
	default:
		break;
	}
}

static void read_response(struct parse *parse, struct smb *smb, const struct smb_command *command,
			  const uint8_t *body)
{
	if (load_le16(body) == ERROR_BODY_SIZE)
		return;
	switch (load_le16(command->message.data + SMB2_AT_COMMAND)) {
	case SMB2_TREE_CONNECT:
		smb_tree_connected(parse, smb, command->tree, body[2] == SMB2_SHARE_OF_PIPES);
		break;
	case SMB2_TREE_DISCONNECT:
		smb_leave_tree(parse, smb, command->tree);
		break;
	case SMB2_CLOSE:
		smb_closed(parse, smb, command);
		break;
	case SMB2_CREATE:
		smb_opened(parse, smb, command, smb2_file_at(body, 64));
		break;
	case SMB2_READ:
		smb_carry(parse, smb, command, body[2], load_le32(body + 4));
		break;
	case SMB2_IOCTL:
		if (load_le32(body + 4) == PIPE_TRANSCEIVE)
			smb_carry(parse, smb, command, load_le32(body + 32), load_le32(body + 36));
		break;
	default:
		break;
	}
}

static void read_command(struct parse *parse, struct smb *smb, struct span message)
{
	smb->transfer[parse->direction].len = 0;
	if (message.len <= SMB2_HEADER_LEN) {
		parse_event(parse, SMB_MALFORMED_DATA);
		return;
	}
	struct smb_command command = { message, load_le64(message.data + SMB2_AT_ID),
				       load_le32(message.data + SMB2_AT_TREE) };
	uint8_t body[MAX_BODY_READ] = { 0 };

	put_span(body, span_part(message, SMB2_HEADER_LEN, sizeof body));
	if (parse->direction == TO_SERVER && smb2_is_related(message))
		command.tree = smb->related_tree;
	smb_begin_command(parse, smb, 2, &command, smb2_log);
	if (parse->direction == TO_SERVER) {
		smb->related_tree = command.tree;
		read_request(parse, smb, &command, body);
		return;
	}
	read_response(parse, smb, &command, body);
	if (load_le32(message.data + SMB2_AT_STATUS) != STATUS_PENDING)
		smb_answered(parse, smb, &command);
}

/* The bulk of a read, write or call is passed on as it arrives, and that of other commands passed over. */
static uint32_t needed_len(const uint8_t *header)
{
	const bool response = header[SMB2_AT_FLAGS] & SMB2_FLAG_RESPONSE;
	switch (load_le16(header + SMB2_AT_COMMAND)) {
	case SMB2_SESSION_SETUP:
	case SMB2_TREE_CONNECT:
	case SMB2_CREATE:
		return 2 * UINT16_MAX; /* as far as smb2_buffer_at() reaches */
	case SMB2_NEGOTIATE:
	case SMB2_SET_INFO:
		return SMB2_HEADER_LEN + MAX_LOGGED_BODY;
	case SMB2_READ:
		return SMB2_HEADER_LEN + (response ? READ_RESPONSE_LEN : FIXED_BODY_LEN);
	default:
		return SMB2_HEADER_LEN + FIXED_BODY_LEN;
	}
}

/* The last command of a message goes on until smb2_end_message(). */
static struct record_size measure_command(const uint8_t *header)
{
	const uint32_t next = load_le32(header + SMB2_AT_NEXT);
	return (struct record_size){ next > SMB2_HEADER_LEN ? next : UINT32_MAX, needed_len(header) };
}

static const struct framing framing = { SMB2_PEEK_LEN, measure_command };

void smb2_read(struct parse *parse, struct smb *smb, struct span bytes)
{
	struct gather *gather = &smb->commands[parse->direction];
	for (struct span command;;) {
		smb_carry_on(parse, smb, gather_rest(gather, &bytes));
		if (gather_next(parse, gather, &framing, &bytes, &command) != GATHERED_RECORD)
			return;
		read_command(parse, smb, command);
	}
}

void smb2_gap(struct parse *parse, struct smb *smb, uint64_t len)
{
	if (gather_gap(parse, &smb->commands[parse->direction], &framing, len))
		return;
	smb->in_smb2[parse->direction] = false;
	smb->transfer[parse->direction].len = 0;
}

void smb2_end_message(struct parse *parse, struct smb *smb)
{
	struct gather *gather = &smb->commands[parse->direction];
	if (gather->copy.len && !gather->given)
		read_command(parse, smb, kept_span(&gather->copy));
	gather_reset(parse, gather);
	smb->in_smb2[parse->direction] = false;
}
