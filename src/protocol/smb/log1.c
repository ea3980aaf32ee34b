/* SMB 1 commands (MS-CIFS 2.2.4), as far as the record and the events need them: the first of each chain. */
#include "protocol/events.h"
#include "protocol/smb/smb1.h"

enum {
	PARAMETERS_READ = 72,
	FID_LEN = 2,
	DIALECT_MARK = 2,
	EXTENDED_SETUP_WORDS = 12,
	EXTENDED_ANSWER_WORDS = 4
};

struct block {
	uint8_t words[PARAMETERS_READ]; /* zeros past those that were sent */
	uint8_t word_count;
	const uint8_t *start; /* of the message, by which wide text is aligned */
	struct span bytes;    /* those not yet taken */
	bool wide;
};

static struct smb_text take_text(struct block *block, bool wide)
{
	if (wide && block->bytes.len && (block->bytes.data - block->start) % 2)
		span_take(&block->bytes, 1);

	const struct span text = smb_up_to_nul((struct smb_text){ block->bytes, wide });

	block->bytes = span_from(block->bytes, text.len + (wide ? 2 : 1));
	return (struct smb_text){ text, wide };
}

static struct span take_bytes(struct block *block, size_t len)
{
	const struct span taken = span_part(block->bytes, 0, len);

	block->bytes = span_from(block->bytes, len);
	return taken;
}

/* The names that each side gives of its software. */
static void describe_software(struct record *part, struct block *block, bool of_client)
{
	smb_describe_text(part, of_client ? "smb.request.native_os" : "smb.response.native_os",
			  take_text(block, block->wide));
	smb_describe_text(part, of_client ? "smb.request.native_lm" : "smb.response.native_lm",
			  take_text(block, block->wide));
}

/* These two return false if the request is malformed. */
static bool describe_setup(struct record *part, struct block *block)
{
	const struct span security = take_bytes(block, load_le16(block->words + 14));
	const bool is_extended = block->word_count == EXTENDED_SETUP_WORDS;

	if (!is_extended) { /* a second password, the account and its domain */
		take_bytes(block, load_le16(block->words + 16));
		take_text(block, block->wide);
		take_text(block, block->wide);
	}
	describe_software(part, block, true);
	return !is_extended || smb_describe_security(part, security);
}

static bool describe_dialects(struct record *part, struct span rest)
{
	for (const uint8_t *mark; (mark = span_take(&rest, 1));) {
		const struct span name = span_take_until(&rest, '\0');

		if (*mark != DIALECT_MARK || !name.len)
			return false;
		record_text(part, "smb.client_dialects[]", name);
	}
	return true;
}

static void read_tree_connect(struct parse *parse, struct smb_log *log, struct block *block)
{
	take_bytes(block, load_le16(block->words + 6)); /* the password */

	struct smb_text path = take_text(block, block->wide);

	/* Suricata shows one of its two backslashes. */
	if (span_starts(path.bytes, SPAN("\\")))
		span_take(&path.bytes, path.wide ? 2 : 1);
	smb_log_ask_tree(parse, log, path);

	struct record part = record_part(parse);

	smb_describe_text(&part, "smb.service.request", take_text(block, false));
	smb_log_add(parse, log->latest, &part);
}

static void read_transfer(struct parse *parse, struct smb *smb, const uint8_t *id)
{
	const struct smb_file file = smb_file_of(parse, smb, load_le16(id), (struct span){ id, FID_LEN });

	smb_log_transfer(parse, &smb->log, &file, smb->log.current[TO_SERVER].command == SMB1_READ_ANDX);
}

static enum smb_kind kind_of(uint16_t command)
{
	return command == SMB1_NEGOTIATE	    ? SMB_NEGOTIATE
	       : command == SMB1_SESSION_SETUP_ANDX ? SMB_SESSION_SETUP
	       : command == SMB1_NT_CREATE_ANDX	    ? SMB_CREATE
	       : command == SMB1_RENAME		    ? SMB_RENAME
						    : SMB_GENERIC;
}

static void read_other(struct parse *parse, struct smb_log *log, uint16_t command, struct block *block)
{
	struct smb_transaction *transaction = smb_log_open(parse, log, kind_of(command));
	struct record part = record_part(parse);
	bool is_sound = true;

	if (command == SMB1_NEGOTIATE) {
		is_sound = describe_dialects(&part, block->bytes);
		if (transaction)
			record_keep(parse, &transaction->name, block->bytes, MAX_RECORD_TEXT);
	} else if (command == SMB1_SESSION_SETUP_ANDX) {
		is_sound = describe_setup(&part, block);
	} else if (command == SMB1_NT_CREATE_ANDX) {
		smb_describe_create(&part, take_text(block, block->wide), load_le32(block->words + 35),
				    load_le32(block->words + 39));
	} else if (command == SMB1_RENAME) { /* a format byte comes before each name */
		take_bytes(block, 1);
		smb_describe_text(&part, "smb.rename.from", take_text(block, block->wide));
		take_bytes(block, 1);
		smb_describe_text(&part, "smb.rename.to", take_text(block, block->wide));
	}
	smb_log_add(parse, transaction, &part);
	if (!is_sound)
		parse_event(parse,
			    command == SMB1_NEGOTIATE ? SMB_MALFORMED_DIALECTS : SMB_MALFORMED_NTLMSSP);
}

static void read_request(struct parse *parse, struct smb *smb, uint16_t command, struct block *block)
{
	switch (command) {
	case SMB1_TREE_CONNECT_ANDX:
		read_tree_connect(parse, &smb->log, block);
		break;
	case SMB1_READ_ANDX:
	case SMB1_WRITE_ANDX:
		read_transfer(parse, smb, block->words + 4);
		break;
	case SMB1_WRITE:
	case SMB1_WRITE_AND_CLOSE:
		read_transfer(parse, smb, block->words);
		break;
	case SMB1_TRANSACTION:
	case SMB1_TRANSACTION_SECONDARY:
	case SMB1_TRANSACTION2:
	case SMB1_TRANSACTION2_SECONDARY:
	case SMB1_LOCKING_ANDX:
		break;
	case SMB1_CLOSE:
		smb_log_close_file(parse, &smb->log, load_le16(block->words));
		read_other(parse, &smb->log, command, block);
		break;
	default:
		read_other(parse, &smb->log, command, block);
	}
}

/* The server names a dialect by its place in the client's list. */
static void read_negotiated(struct smb_log *log, struct span offered, const struct block *block,
			    struct record *part)
{
	for (unsigned place = load_le16(block->words); place && offered.len; place--)
		span_take_until(&offered, '\0');
	smb_log_dialect(log, span_from(span_take_until(&offered, '\0'), 1));
	if (!block->words[33] && block->bytes.len >= GUID_LEN) /* else a challenge lies there */
		smb_describe_id(part, "smb.server_guid", span_part(block->bytes, 0, GUID_LEN));
}

static void read_response(struct parse *parse, struct smb_log *log, struct smb_transaction *transaction,
			  struct block *block)
{
	struct record part = record_part(parse);
	const bool has_failed = !block->word_count;

	if (transaction->kind == SMB_CREATE) {
		smb_describe_opened(&part, block->words + 11, load_le64(block->words + 55),
				    (struct span){ block->words + 5, has_failed ? 0 : FID_LEN });
	} else if (transaction->kind == SMB_NEGOTIATE && !has_failed) {
		read_negotiated(log, kept_span(&transaction->name), block, &part);
	} else if (transaction->kind == SMB_SESSION_SETUP && !has_failed) {
		take_bytes(block,
			   block->word_count == EXTENDED_ANSWER_WORDS ? load_le16(block->words + 6) : 0);
		describe_software(&part, block, false);
	} else if (transaction->kind == SMB_TREE_CONNECT && !has_failed) {
		smb_log_tree_connected(parse, log, transaction, span_starts(block->bytes, SPAN("IPC")));
		smb_describe_text(&part, "smb.service.response", take_text(block, false));
	}
	smb_log_add(parse, transaction, &part);
}

void smb1_log(struct parse *parse, struct smb *smb, const struct smb_command *command)
{
	const struct span message = command->message;
	const uint16_t flags = load_le16(message.data + SMB1_AT_FLAGS2);
	const struct smb_header header = {
		.id = command->id,
		.session = load_le16(message.data + SMB1_AT_USER),
		.tree = command->tree,
		.status = load_le32(message.data + SMB1_AT_STATUS),
		.command = message.data[SMB1_AT_COMMAND],
		.version = 1,
		/* Servers send some errors of the old kind whatever the flag says; no NTSTATUS looks like
		   them. */
		.has_dos_status = !(flags & SMB1_FLAG_NT_STATUS) || !message.data[SMB1_AT_STATUS + 3],
	};
	struct smb_transaction *transaction =
		smb_log_command(parse, &smb->log, header, message.data[SMB1_AT_FLAGS] & SMB1_FLAG_RESPONSE);
	struct block block = { .word_count =
				       message.len > SMB1_HEADER_LEN ? message.data[SMB1_HEADER_LEN] : 0,
			       .start = message.data,
			       .wide = flags & SMB1_FLAG_UNICODE };
	const size_t words_len = 2 * (size_t)block.word_count;
	const struct span rest = span_from(message, SMB1_HEADER_LEN + 1 + words_len);

	put_span(block.words,
		 span_part(message, SMB1_HEADER_LEN + 1, min_u64(words_len, sizeof block.words)));
	block.bytes = span_part(rest, 2, rest.len >= 2 ? load_le16(rest.data) : 0);
	if (parse->direction == TO_SERVER)
		read_request(parse, smb, header.command, &block);
	else if (transaction)
		read_response(parse, &smb->log, transaction, &block);
}
