/* SMB 2 and 3 commands (MS-SMB2 2.2), as far as the record and the events need them. */
#include "protocol/events.h"
#include "protocol/smb/smb2.h"

enum { BODY_READ = 80, INFO_FILE = 1, CLASS_RENAME = 10, CLASS_DISPOSITION = 13, RENAME_AT_NAME = 20 };

/* 0x0210 is "2.10", and the wildcard is "2.??". */
static struct span dialect_name(uint16_t dialect, uint8_t room[sizeof "255.ff"])
{
	const uint8_t minor = dialect & UINT8_MAX;
	uint8_t *end = put_span(put_decimal(room, dialect >> 8), SPAN("."));

	end = minor == UINT8_MAX ? put_span(end, SPAN("??"))
				 : put_hex(end, (struct span){ &minor, 1 }, HEX_PLAIN);
	return (struct span){ room, end - room };
}

static struct smb_file file_named(struct parse *parse, struct smb *smb, struct span message,
				  const uint8_t *id)
{
	const uint64_t number = smb2_is_related(message) ? smb->related_file : smb2_file_at(id, 0);

	return smb_file_of(parse, smb, number, (struct span){ id, GUID_LEN });
}

static void describe_dialects(struct record *part, struct span message, const uint8_t *body)
{
	struct span dialects = span_part(message, SMB2_HEADER_LEN + 36, 2 * (size_t)load_le16(body + 2));
	uint8_t name[sizeof "255.ff"];

	for (const uint8_t *dialect; (dialect = span_take(&dialects, 2));)
		record_text(part, "smb.client_dialects[]", dialect_name(load_le16(dialect), name));
	smb_describe_id(part, "smb.client_guid", (struct span){ body + 12, GUID_LEN });
}

static void read_set_info(struct parse *parse, struct smb *smb, struct span message, const uint8_t *body)
{
	const struct smb_file file = file_named(parse, smb, message, body + 16);
	const struct span info = span_part(message, load_le16(body + 8), load_le32(body + 4));
	const bool renames = body[2] == INFO_FILE && body[3] == CLASS_RENAME && info.len >= RENAME_AT_NAME;
	const bool deletes = body[2] == INFO_FILE && body[3] == CLASS_DISPOSITION && info.len;

	if (!renames && !deletes)
		return;

	struct smb_transaction *transaction =
		smb_log_open(parse, &smb->log, renames ? SMB_RENAME : SMB_SET_INFO);
	struct record part = record_part(parse);

	smb_describe_text(&part, renames ? "smb.rename.from" : "smb.filename", file.name);
	if (renames)
		smb_describe_text(&part, "smb.rename.to",
				  (struct smb_text){
					  span_part(info, RENAME_AT_NAME, load_le32(info.data + 16)), true });
	else
		record_string(&part, "smb.access", info.data[0] ? "delete on close" : "normal");
	smb_describe_id(&part, "smb.fuid", file.id);
	smb_log_add(parse, transaction, &part);
}

static void read_transfer(struct parse *parse, struct smb *smb, struct span message, const uint8_t *body,
			  bool writes)
{
	const struct smb_file file = file_named(parse, smb, message, body + 16);
	const uint32_t len = load_le32(body + 4), agreed = writes ? smb->log.max_write : smb->log.max_read;
	const uint64_t offset = load_le64(body + 8);
	struct smb_transaction *transaction = smb_log_transfer(parse, &smb->log, &file, !writes);

	if (len > min_u64(agreed ?: MAX_SMB_TRANSFER, MAX_SMB_TRANSFER))
		parse_event(parse, writes ? SMB_WRITE_REQUEST_TOO_LARGE : SMB_READ_REQUEST_TOO_LARGE);
	if (!transaction || !writes)
		return;
	if (len && offset < transaction->written_to)
		parse_event(parse, SMB_FILE_OVERLAP);
	/* Writes may come out of order, so only the unbroken start counts as written. */
	if (offset <= transaction->written_to)
		transaction->written_to = max_u64(transaction->written_to, offset + len);
}

static enum smb_kind kind_of(uint16_t command)
{
	return command == SMB2_NEGOTIATE       ? SMB_NEGOTIATE
	       : command == SMB2_SESSION_SETUP ? SMB_SESSION_SETUP
	       : command == SMB2_CREATE	       ? SMB_CREATE
	       : command == SMB2_IOCTL	       ? SMB_IOCTL
					       : SMB_GENERIC;
}

static void read_request(struct parse *parse, struct smb *smb, uint16_t command, struct span message,
			 const uint8_t *body)
{
	switch (command) {
	case SMB2_TREE_CONNECT:
		smb_log_ask_tree(parse, &smb->log,
				 (struct smb_text){ smb2_buffer_at(message, body, 4), true });
		return;
	case SMB2_READ:
	case SMB2_WRITE:
		read_transfer(parse, smb, message, body, command == SMB2_WRITE);
		return;
	case SMB2_SET_INFO:
		read_set_info(parse, smb, message, body);
		return;
	case SMB2_GET_INFO:
	case SMB2_CANCEL:
		return;
	case SMB2_CLOSE:
		smb_log_close_file(parse, &smb->log, file_named(parse, smb, message, body + 8).number);
		break;
	default:
		break;
	}

	struct smb_transaction *transaction = smb_log_open(parse, &smb->log, kind_of(command));
	struct record part = record_part(parse);
	const bool is_malformed = command == SMB2_SESSION_SETUP &&
				  !smb_describe_security(&part, smb2_buffer_at(message, body, 12));

	if (command == SMB2_NEGOTIATE)
		describe_dialects(&part, message, body);
	else if (command == SMB2_CREATE)
		smb_describe_create(&part, (struct smb_text){ smb2_buffer_at(message, body, 44), true },
				    load_le32(body + 36), load_le32(body + 40));
	else if (command == SMB2_IOCTL)
		smb_describe_function(&part, load_le32(body + 4));
	smb_log_add(parse, transaction, &part);
	if (is_malformed)
		parse_event(parse, SMB_MALFORMED_NTLMSSP);
	if (command == SMB2_NEGOTIATE && !load_le16(body + 2))
		parse_event(parse, SMB_MALFORMED_DIALECTS);
}

static void read_negotiated(struct parse *parse, struct smb_log *log, const uint8_t *body)
{
	uint8_t name[sizeof "255.ff"];

	smb_log_dialect(log, dialect_name(load_le16(body + 4), name));
	log->max_read = load_le32(body + 32);
	log->max_write = load_le32(body + 36);
	if (log->max_read > MAX_SMB_TRANSFER)
		parse_event(parse, SMB_MAX_READ_TOO_LARGE);
	if (log->max_write > MAX_SMB_TRANSFER)
		parse_event(parse, SMB_MAX_WRITE_TOO_LARGE);
}

static void read_response(struct parse *parse, struct smb_log *log, struct smb_transaction *transaction,
			  const uint8_t *body)
{
	static const struct named_number share_types[] = {
		{ "FILE", 1 }, { "PIPE", SMB2_SHARE_OF_PIPES }, { "PRINT", 3 }, { 0 }
	};
	const struct smb_header *header = &log->current[TO_CLIENT];

	if (!header->status && header->command == SMB2_NEGOTIATE)
		read_negotiated(parse, log, body);
	if (!header->status && header->command == SMB2_READ &&
	    load_le32(body + 4) > min_u64(log->max_read ?: MAX_SMB_TRANSFER, MAX_SMB_TRANSFER))
		parse_event(parse, SMB_READ_RESPONSE_TOO_LARGE);
	if (!transaction || transaction->kind == SMB_DCERPC)
		return;

	struct record part = record_part(parse);

	if (header->command == SMB2_CREATE && header->status) {
		smb_describe_opened(&part, NULL, 0, SPAN(""));
	} else if (header->command == SMB2_CREATE) {
		smb_describe_opened(&part, body + 8, load_le64(body + 48),
				    (struct span){ body + 64, GUID_LEN });
	} else if (header->command == SMB2_NEGOTIATE && !header->status) {
		smb_describe_id(&part, "smb.server_guid", (struct span){ body + 8, GUID_LEN });
		record_number(&part, "smb.max_read_size", log->max_read);
		record_number(&part, "smb.max_write_size", log->max_write);
	} else if (header->command == SMB2_TREE_CONNECT && !header->status) {
		record_string(&part, "smb.share_type", name_of_number(share_types, body[2]) ?: "UNKNOWN");
		smb_log_tree_connected(parse, log, transaction, body[2] == SMB2_SHARE_OF_PIPES);
	}
	if (transaction->is_complete)
		smb_log_add(parse, transaction, &part);
}

void smb2_log(struct parse *parse, struct smb *smb, const struct smb_command *command)
{
	const struct span message = command->message;
	const struct smb_header header = {
		.id = command->id,
		.session = load_le64(message.data + SMB2_AT_SESSION),
		.tree = command->tree,
		.status = load_le32(message.data + SMB2_AT_STATUS),
		.command = load_le16(message.data + SMB2_AT_COMMAND),
		.version = 2,
	};
	struct smb_transaction *transaction =
		smb_log_command(parse, &smb->log, header, message.data[SMB2_AT_FLAGS] & SMB2_FLAG_RESPONSE);
	uint8_t body[BODY_READ] = { 0 };

	put_span(body, span_part(message, SMB2_HEADER_LEN, sizeof body));
	if (parse->direction == TO_SERVER)
		read_request(parse, smb, header.command, message, body);
	else
		read_response(parse, &smb->log, transaction, body);
}
