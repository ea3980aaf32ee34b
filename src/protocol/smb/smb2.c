/* SMB 2 and 3 commands (MS-SMB2 2.2). Offsets into bodies are as that document lays them out. */
#include "protocol/smb/smb.h"

enum { AT_COMMAND = 12, AT_NEXT = 20, AT_ID = 24, AT_TREE = 36, HEADER_LEN = 64 };
enum command { SESSION_SETUP = 1, TREE_CONNECT = 3, CREATE = 5, CLOSE = 6, READ = 8, WRITE = 9, IOCTL = 11 };

enum {
	BODY_READ_MOST = 80,
	ERROR_BODY_SIZE = 9,
	WRITE_REQUEST_LEN = 48,
	READ_RESPONSE_LEN = 16,
	SHARE_OF_PIPES = 2,
	PIPE_TRANSCEIVE = 0x0011c017,
};

/* The volatile half of a file id, which is what servers look up. */
static uint64_t file_at(const uint8_t *body, size_t offset)
{
	return load_le64(body + offset + 8);
}

static struct span buffer_at(const struct smb_command *command, const uint8_t *body, size_t offset)
{
	return span_part(command->message, load_le16(body + offset), load_le16(body + offset + 2));
}

static void read_request(struct parse *parse, struct smb *smb, const struct smb_command *command,
			 const uint8_t *body)
{
	switch (load_le16(command->message.data + AT_COMMAND)) {
	case SESSION_SETUP:
		smb_log_on(parse, buffer_at(command, body, 12));
		break;
	case TREE_CONNECT:
		smb_ask_tree(parse, (struct smb_text){ buffer_at(command, body, 4), true });
		break;
	case CREATE:
		smb_ask_open(parse, smb, command, (struct smb_text){ buffer_at(command, body, 44), true });
		break;
	case CLOSE:
		smb_close(parse, smb, file_at(body, 8));
		break;
	case READ:
		smb_ask_about(smb, command, file_at(body, 16));
		break;
	case WRITE:
		smb_ask_about(smb, command, file_at(body, 16));
		smb_carry(parse, smb, command, load_le16(body + 2), load_le32(body + 4));
		break;
	case IOCTL:
		if (load_le32(body + 4) != PIPE_TRANSCEIVE)
			break;
		smb_ask_about(smb, command, file_at(body, 8));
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
	switch (load_le16(command->message.data + AT_COMMAND)) {
	case TREE_CONNECT:
		smb_tree_connected(smb, command->tree, body[2] == SHARE_OF_PIPES);
		break;
	case CREATE:
		smb_opened(parse, smb, command, file_at(body, 64));
		break;
	case READ:
		smb_carry(parse, smb, command, body[2], load_le32(body + 4));
		break;
	case IOCTL:
		if (load_le32(body + 4) == PIPE_TRANSCEIVE)
			smb_carry(parse, smb, command, load_le32(body + 32), load_le32(body + 36));
		break;
	default:
		break;
	}
}

void smb2_read(struct parse *parse, struct smb *smb, struct span message)
{
	while (message.len > HEADER_LEN) {
		const uint32_t next = load_le32(message.data + AT_NEXT);
		const size_t len = next > HEADER_LEN ? next : SIZE_MAX;
		const struct smb_command command = { span_part(message, 0, len),
						     load_le64(message.data + AT_ID),
						     load_le32(message.data + AT_TREE) };
		uint8_t body[BODY_READ_MOST] = { 0 };

		put_span(body, span_part(command.message, HEADER_LEN, sizeof body));
		if (parse->direction == TO_SERVER)
			read_request(parse, smb, &command, body);
		else
			read_response(parse, smb, &command, body);
		message = span_from(message, len);
	}
}

/* The bulk of a lone read or write is passed on as it arrives, never copied. */
uint32_t smb2_needs(const uint8_t *header)
{
	const bool response = header[SMB2_AT_FLAGS] & SMB2_FLAG_RESPONSE;
	if (load_le32(header + AT_NEXT) || load_le16(header + AT_COMMAND) != (response ? READ : WRITE))
		return UINT32_MAX;
	return HEADER_LEN + (response ? READ_RESPONSE_LEN : WRITE_REQUEST_LEN);
}
