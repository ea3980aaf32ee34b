/* SMB 1 commands (MS-CIFS 2.2.4). Offsets into parameters are as that document lays them out. */
#include "protocol/smb/smb1.h"

#include "protocol/events.h"

enum { MAX_PARAMETERS_READ = 32, MAX_CHAIN = 32, TRANSACT_NAMED_PIPE = 0x26 };

struct block {
	struct smb_command command;
	uint8_t code;
	uint8_t parameters[MAX_PARAMETERS_READ]; /* zeros past those that were sent */
	size_t bytes_offset;
};

static uint16_t word(const struct block *block, size_t offset)
{
	return load_le16(block->parameters + offset);
}

/* A block without parameters is an error or an empty answer, and says nothing. */
static bool read_block(struct block *block, size_t offset)
{
	struct span rest = span_from(block->command.message, offset);
	const uint8_t *count = span_take(&rest, 1);
	const size_t len = count ? 2 * (size_t)*count : 0;

	if (!len || len > rest.len)
		return false;
	memset(block->parameters, 0, sizeof block->parameters);
	memcpy(block->parameters, rest.data, min_u64(len, sizeof block->parameters));
	block->bytes_offset = offset + 1 + len + 2;
	return true;
}

static struct smb_text text_at(const struct block *block, size_t offset)
{
	const bool wide = load_le16(block->command.message.data + SMB1_AT_FLAGS2) & SMB1_FLAG_UNICODE;
	offset += block->bytes_offset;
	return (struct smb_text){ span_from(block->command.message, offset + (wide && offset % 2)), wide };
}

static void write_to(struct parse *parse, struct smb *smb, const struct block *block, uint16_t file,
		     size_t offset, size_t len)
{
	smb_ask_about(parse, smb, &block->command, file);
	smb_carry(parse, smb, &block->command, offset, len);
}

/* The high half comes only in a command's longer form; `parameters` are zero beyond what was sent. */
static uint64_t position_at(const struct block *block, size_t low, size_t high)
{
	return load_le32(block->parameters + low) |
	       (high ? (uint64_t)load_le32(block->parameters + high) << 32 : 0);
}

static void read_request(struct parse *parse, struct smb *smb, struct block *block)
{
	switch (block->code) {
	case SMB1_SESSION_SETUP_ANDX:
		smb_log_on(parse, span_from(block->command.message, block->bytes_offset));
		break;
	case SMB1_TREE_CONNECT_ANDX:
		smb_ask_tree(parse, text_at(block, word(block, 6))); /* after the password */
		break;
	case SMB1_NT_CREATE_ANDX:
	case SMB1_OPEN_ANDX:
		smb_ask_open(parse, smb, &block->command, text_at(block, 0));
		break;
	case SMB1_READ_ANDX:
		block->command.position = position_at(block, 6, 20);
		smb_ask_about(parse, smb, &block->command, word(block, 4));
		break;
	case SMB1_WRITE_ANDX:
		block->command.position = position_at(block, 6, 24);
		write_to(parse, smb, block, word(block, 4), word(block, 22),
			 (size_t)word(block, 18) << 16 | word(block, 20));
		break;
	case SMB1_WRITE:
		block->command.position = position_at(block, 4, 0);
		write_to(parse, smb, block, word(block, 0), block->bytes_offset + 3, word(block, 2));
		break;
	case SMB1_WRITE_AND_CLOSE:
		block->command.position = position_at(block, 4, 0);
		write_to(parse, smb, block, word(block, 0), block->bytes_offset + 1, word(block, 2));
		smb_close(parse, smb, word(block, 0));
		break;
	case SMB1_TRANSACTION:
		if (word(block, 28) == TRANSACT_NAMED_PIPE)
			write_to(parse, smb, block, word(block, 30), word(block, 24), word(block, 22));
		break;
	case SMB1_TRANSACTION_SECONDARY:
		smb_carry(parse, smb, &block->command, word(block, 12), word(block, 10));
		break;
	case SMB1_CLOSE:
		smb_close(parse, smb, word(block, 0));
		break;
	default:
		break;
	}
}

static void read_response(struct parse *parse, struct smb *smb, const struct block *block)
{
	switch (block->code) {
	case SMB1_TREE_CONNECT_ANDX:
		smb_tree_connected(
			parse, smb, block->command.tree,
			span_starts(span_from(block->command.message, block->bytes_offset), SPAN("IPC")));
		break;
	case SMB1_NT_CREATE_ANDX:
		smb_opened(parse, smb, &block->command, word(block, 5));
		break;
	case SMB1_OPEN_ANDX:
		smb_opened(parse, smb, &block->command, word(block, 4));
		break;
	case SMB1_READ_ANDX:
		smb_carry(parse, smb, &block->command, word(block, 12),
			  (size_t)word(block, 14) << 16 | word(block, 10));
		break;
	case SMB1_TRANSACTION:
		smb_carry(parse, smb, &block->command, word(block, 14), word(block, 12));
		break;
	default:
		break;
	}
}

static bool chains(uint8_t code)
{
	return code == SMB1_LOCKING_ANDX || (code >= SMB1_OPEN_ANDX && code <= SMB1_WRITE_ANDX) ||
	       (code >= SMB1_SESSION_SETUP_ANDX && code <= SMB1_TREE_CONNECT_ANDX) ||
	       code == SMB1_NT_CREATE_ANDX;
}

void smb1_read(struct parse *parse, struct smb *smb, struct span message)
{
	if (message.len < SMB1_HEADER_LEN) {
		parse_event(parse, SMB_MALFORMED_DATA);
		return;
	}
	struct block block = {
		.command = { message, load_le16(message.data + SMB1_AT_MULTIPLEX),
			     load_le16(message.data + SMB1_AT_TREE) },
		.code = message.data[SMB1_AT_COMMAND],
	};
	size_t offset = SMB1_HEADER_LEN;

	smb_begin_command(parse, smb, 1, &block.command, smb1_log);
	/* Servers follow a chain even backwards, so only its length is bounded. */
	for (unsigned links = 0; offset >= SMB1_HEADER_LEN && read_block(&block, offset); links++) {
		if (links == MAX_CHAIN) {
			parse_over_limit(parse);
			return;
		}
		if (parse->direction == TO_SERVER)
			read_request(parse, smb, &block);
		else
			read_response(parse, smb, &block);
		offset = chains(block.code) && block.parameters[0] != UINT8_MAX ? word(&block, 2) : 0;
		block.code = block.parameters[0];
	}
	if (parse->direction == TO_SERVER)
		return;
	smb_answered(parse, smb, &block.command);
	if (message.data[SMB1_AT_COMMAND] == SMB1_TREE_DISCONNECT &&
	    !load_le32(message.data + SMB1_AT_STATUS))
		smb_leave_tree(parse, smb, block.command.tree);
}
