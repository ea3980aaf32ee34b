/* SMB messages in a NetBIOS session (RFC 1002, 4.3), or with the same framing on port 445. */
#include "protocol/smb/smb.h"

#include "protocol/events.h"

enum {
	NETBIOS_PORT = 139,
	SMB_PORT = 445,
	FRAME_LEN = 4,
	MARK_LEN = 4,
	FRAME_MESSAGE = 0x00,
	FRAME_SESSION_REQUEST = 0x81,
	COMPRESSED_MARK = 0xfc, /* this and 0xfd, which is encrypted, are passed over */
	NETBIOS_NAME_LEN = 32,
	PEEK_LEN = FRAME_LEN + SMB2_PEEK_LEN,
	MAX_KEPT = 192 * 1024,
};

static bool is_message(const uint8_t *frame)
{
	return frame[FRAME_LEN] >= COMPRESSED_MARK && !memcmp(frame + FRAME_LEN + 1, "SMB", MARK_LEN - 1);
}

static bool is_session_request(const uint8_t *frame)
{
	return frame[0] == FRAME_SESSION_REQUEST && !frame[1] && !frame[2] &&
	       frame[FRAME_LEN] == NETBIOS_NAME_LEN;
}

static uint32_t needed_len(const uint8_t *frame)
{
	const uint32_t len = load_be32(frame) & 0xffffff;
	if (frame[FRAME_LEN] == SMB2_MARK)
		return min_u64(len, SMB2_PEEK_LEN);
	return frame[FRAME_LEN] == SMB1_MARK ? len : 0;
}

/* Keep-alives and session answers are too short to hide anything, so the search passes over them. */
static struct record_size measure_frame(const uint8_t *frame)
{
	if (!(frame[0] == FRAME_MESSAGE && is_message(frame)) && !is_session_request(frame))
		return (struct record_size){ GATHER_MALFORMED };
	return (struct record_size){ FRAME_LEN + (load_be32(frame) & 0xffffff),
				     FRAME_LEN + min_u64(needed_len(frame), MAX_KEPT) };
}

static const struct framing framing = { PEEK_LEN, measure_frame, .seeks = true };

static void read_frame(struct parse *parse, struct smb *smb, struct span frame)
{
	const struct span message = span_from(frame, FRAME_LEN);
	const struct smb_transfer *transfer = &smb->transfer[parse->direction];

	smb->transfer[parse->direction].len = 0;
	smb->in_smb2[parse->direction] = frame.data[FRAME_LEN] == SMB2_MARK;
	if (frame.data[FRAME_LEN] == SMB1_MARK)
		smb1_read(parse, smb, message);
	else if (frame.data[FRAME_LEN] == SMB2_MARK)
		smb2_read(parse, smb, message);
	if (needed_len(frame.data) > message.len + transfer->len + transfer->padding)
		parse_over_limit(parse);
}

static size_t smb_parse(struct parse *parse, struct span bytes)
{
	struct smb *smb = parse->state;
	struct gather *gather = &smb->gather[parse->direction];
	struct span rest = bytes, frame;

	for (;;) {
		const bool in_smb2 = smb->in_smb2[parse->direction];
		(in_smb2 ? smb2_read : smb_carry_on)(parse, smb, gather_rest(gather, &rest));
		if (!gather->skip && in_smb2)
			smb2_end_message(parse, smb);
		if (!gather->skip)
			smb->transfer[parse->direction].len = 0;
		if (gather_next(parse, gather, &framing, &rest, &frame) != GATHERED_RECORD)
			break;
		read_frame(parse, smb, frame);
	}
	smb_log_settle(parse, &smb->log);
	return bytes.len;
}

static void smb_gap(struct parse *parse, uint64_t len)
{
	struct smb *smb = parse->state;
	struct smb_transfer *transfer = &smb->transfer[parse->direction];
	smb_transfer_advance(transfer, len);
	transfer->len -= min_u64(transfer->len, len);
	if (smb->in_smb2[parse->direction])
		smb2_gap(parse, smb, len);
	gather_gap(parse, &smb->gather[parse->direction], &framing, len);
}

static void smb_finish(struct parse *parse)
{
	struct smb *smb = parse->state;
	smb_session_finish(parse, smb);
	smb_log_finish(parse, &smb->log);
	for (unsigned direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
		gather_reset(parse, &smb->gather[direction]);
		gather_reset(parse, &smb->commands[direction]);
	}
}

static enum probe probe_message(const struct parse *parse, struct span frame)
{
	const uint8_t *header = frame.data + FRAME_LEN;
	if (!parse->midstream || *header < SMB2_MARK)
		return PROBE_YES;
	if (frame.len < PEEK_LEN)
		return PROBE_MORE;
	return probe_sent_by(parse, *header == SMB1_MARK ? !(header[SMB1_AT_FLAGS] & SMB1_FLAG_RESPONSE)
							 : !(header[SMB2_AT_FLAGS] & SMB2_FLAG_RESPONSE));
}

static enum probe smb_probe(const struct parse *parse, struct span bytes)
{
	const bool usual_port = on_port(parse, SMB_PORT) || on_port(parse, NETBIOS_PORT);

	if (!usual_port && bytes.data[0] != FRAME_MESSAGE)
		return PROBE_NO;
	if (bytes.len < FRAME_LEN + MARK_LEN)
		return PROBE_MORE;
	if (!usual_port)
		return is_message(bytes.data) ? probe_message(parse, bytes) : PROBE_NO;
	if (is_session_request(bytes.data))
		return probe_sent_by(parse, true);
	for (struct span rest = bytes; rest.len >= FRAME_LEN + MARK_LEN; span_take(&rest, 1))
		if (is_message(rest.data))
			return probe_message(parse, rest);
	/* Met deep in a large read or write, with no header in reach. */
	if (parse->midstream && bytes.len >= MAX_PROBE_BYTES && on_port(parse, SMB_PORT))
		return parse->port[1] == SMB_PORT ? PROBE_YES : PROBE_REVERSED;
	return parse->midstream ? PROBE_MORE : PROBE_NO;
}

/* clang-format off */
static const struct field fields[SMB_FIELDS] = {
	FILE_FIELD_ROWS(ON_BOTH),
	RPC_ROWS(FILE_FIELDS),
	[SMB_VERSION] = { "smb.version", .kind = FIELD_NUMBER, .directions = ON_BOTH, .help = "1, or 2 for SMB 2 and 3" },
	[SMB_SHARE] = { "smb.share", { "smb.share smb_share" }, .directions = ON_TO_SERVER,
			.event_key = "smb.share", .help = "the path of a file share being connected to" },
	[SMB_NAMED_PIPE] = { "smb.named_pipe", { "smb.named_pipe smb_named_pipe" }, .directions = ON_TO_SERVER,
			     .event_key = "smb.named_pipe", .help = "the path of an IPC$ share being connected to" },
	[SMB_USER] = { "smb.ntlmssp_user", .directions = ON_TO_SERVER,
		       .event_key = "smb.ntlmssp.user", .help = "the user in an NTLM logon" },
	[SMB_DOMAIN] = { "smb.ntlmssp_domain", .directions = ON_TO_SERVER,
			 .event_key = "smb.ntlmssp.domain", .help = "the domain in an NTLM logon" },
	[SMB_EVENT] = EVENT_FIELD_ROW,
};

static const char *const events[] = {
	"malformed_data", "malformed_ntlmssp_request", "negotiate_malformed_dialects", "file_overlap",
	"response_to_server", "request_to_client", "read_request_too_large", "read_response_too_large",
	"write_request_too_large", "negotiate_max_read_size_too_large", "negotiate_max_write_size_too_large",
	/* Limits of Suricata's that weir does not have. Rules for them load, and stay silent. */
	"internal_error", "too_many_transactions", "read_queue_size_exceeded", "read_queue_cnt_exceeded",
	"write_queue_size_exceeded", "write_queue_cnt_exceeded",
};
/* clang-format on */

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	if (!smb_log_describe(&((const struct smb *)parse->state)->log, record))
		record_fields(parse, message, record);
}

static const struct record_option options[] = {
	{ "types", "",
	  "log only these: `negotiate`, `session_setup`, `tree_connect`, `create`, `file`, `ioctl`, "
	  "`dcerpc`, `rename`, `set_file_path_info`, `generic`" },
};

static const struct record_type record_type = {
	"smb",
	.help = "each SMB request with its response; one for all the reads of a file, and one for its writes",
	.describe = describe,
	.options = options,
	.option_count = COUNT_OF(options),
};

/* As in Suricata, a rule for dcerpc also covers SMB, which carries it. */
const struct protocol smb_protocol = {
	.name = "smb",
	.port = SMB_PORT,
	.rule_names = "smb netbios-ssn dcerpc",
	.transports = ON_TCP,
	.fields = fields,
	.field_count = SMB_FIELDS,
	.record = &record_type,
	.events = events,
	.event_count = COUNT_OF(events),
	.state_size = sizeof(struct smb),
	.probe = smb_probe,
	.parse = smb_parse,
	.gap = smb_gap,
	.finish = smb_finish,
};
