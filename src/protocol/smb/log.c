#include "protocol/smb/log.h"

#include "protocol/events.h"

enum { STATUS_PENDING = 0x103 };

static const char *const kind_names[] = {
	"generic", "negotiate", "session_setup", "tree_connect", "create",
	"file",	   "ioctl",	"dcerpc",	 "rename",	 "set_file_path_info"
};

static struct smb_transaction *transaction_of(struct exchange *exchange)
{
	return exchange ? CONTAINER_OF(exchange, struct smb_transaction, exchange) : NULL;
}

/* The only part is the kind's name, and the only option the kinds to log. */
static bool is_wanted(struct text *out, const struct span *parts, const struct record_options *options)
{
	return !record_option_is_on(options, 0) || record_list_has(options->text[0], parts[0]);
}

/* All that the commands' own parts do not say. */
static void describe_rest(const struct smb_log *log, const struct smb_transaction *transaction,
			  struct record *record)
{
	const struct smb_header *header = &transaction->header;

	record_number(record, "smb.id", transaction->exchange.tx_id + 1);
	record_text(record, "smb.dialect",
		    log->dialect_len ? (struct span){ log->dialect, log->dialect_len } : SPAN("unknown"));
	smb_describe_command(record, header->version, header->command);
	if (transaction->is_answered)
		smb_describe_status(record, header->status, header->has_dos_status);
	record_number(record, "smb.session_id", header->session);
	record_number(record, "smb.tree_id", header->tree);
	if (transaction->kind == SMB_TREE_CONNECT)
		smb_describe_text(record, transaction->is_pipe ? "smb.named_pipe" : "smb.share",
				  (struct smb_text){ kept_span(&transaction->name), transaction->is_wide });
	if (transaction->kind == SMB_DCERPC)
		rpc_summary_describe(&transaction->rpc, true, record);
}

static bool complete(struct parse *parse, struct exchange *exchange, struct record *record)
{
	struct smb_log *log = parse->state;
	struct smb_transaction *transaction = transaction_of(exchange);
	const char *kind = kind_names[transaction->kind];

	describe_rest(log, transaction, record);
	record_defer(record, is_wanted, &(struct span){ (const uint8_t *)kind, strlen(kind) }, 1);
	kept_clear(parse, &transaction->name);
	kept_clear(parse, &transaction->rpc.interfaces);
	log->latest = log->latest == transaction ? NULL : log->latest;
	return !transaction->is_left_out &&
	       (!transaction->is_read || (transaction->is_answered && !transaction->header.status));
}

bool smb_log_describe(const struct smb_log *log, struct record *record)
{
	if (!log->latest)
		return false;
	exchange_describe(&log->waiting, &log->latest->exchange, record);
	describe_rest(log, log->latest, record);
	return true;
}

void smb_log_settle(struct parse *parse, struct smb_log *log)
{
	if (log->latest && log->latest->is_complete)
		exchange_close(parse, &log->waiting, &log->latest->exchange);
}

/* SMB 1 clients reuse ids, so it is the latest with that one. */
static struct smb_transaction *find_asked(const struct smb_log *log, uint64_t id)
{
	struct exchange *found = NULL;

	for (struct exchange *each = log->waiting.first; each; each = each->next)
		found = each->key == id ? each : found;
	return transaction_of(found);
}

struct smb_transaction *smb_log_command(struct parse *parse, struct smb_log *log, struct smb_header header,
					bool is_response)
{
	smb_log_settle(parse, log);
	log->latest = NULL;
	log->current[parse->direction] = header;
	if (is_response != (parse->direction == TO_CLIENT))
		parse_event(parse, is_response ? SMB_RESPONSE_TO_SERVER : SMB_REQUEST_TO_CLIENT);

	struct smb_transaction *transaction =
		parse->direction == TO_CLIENT ? find_asked(log, header.id) : NULL;

	/* An SMB 1 negotiation may be answered in SMB 2. */
	if (!transaction ||
	    (transaction->header.command != header.command && transaction->header.version == header.version))
		return NULL;
	log->latest = transaction;
	/* A file is often read until a read fails, which says nothing of the transfer. */
	if (transaction->kind == SMB_FILE && transaction->is_answered && !transaction->header.status)
		return transaction;
	transaction->is_answered = true;
	transaction->header.status = header.status;
	transaction->header.has_dos_status = header.has_dos_status;
	if (header.status == STATUS_PENDING)
		return NULL;
	if (transaction->kind == SMB_SESSION_SETUP)
		transaction->header.session = header.session;
	if (transaction->kind == SMB_TREE_CONNECT)
		transaction->header.tree = header.tree;
	transaction->is_complete = transaction->kind != SMB_FILE && transaction->kind != SMB_DCERPC;
	return transaction;
}

struct smb_transaction *smb_log_open(struct parse *parse, struct smb_log *log, enum smb_kind kind)
{
	const struct smb_header *header = &log->current[parse->direction];

	log->waiting.complete = complete;
	log->waiting.is_needed = true;
	log->latest = exchange_open(parse, &log->waiting, header->id, sizeof *log->latest);
	if (log->latest) {
		log->latest->header = *header;
		log->latest->kind = kind;
	}
	return log->latest;
}

void smb_log_add(struct parse *parse, struct smb_transaction *transaction, const struct record *part)
{
	if (transaction)
		exchange_add(parse, &transaction->exchange, part);
}

static const struct logged_tree *tree_of(const struct smb_log *log, uint32_t id)
{
	for (unsigned age = 1; age <= min_u64(log->tree_count, LOGGED_TREES); age++)
		if (log->trees[(log->tree_count - age) % LOGGED_TREES].id == id)
			return &log->trees[(log->tree_count - age) % LOGGED_TREES];
	return NULL;
}

struct smb_transaction *smb_log_transfer(struct parse *parse, struct smb_log *log,
					 const struct smb_file *file, bool is_read)
{
	const struct smb_header *header = &log->current[TO_SERVER];
	const struct logged_tree *tree = tree_of(log, header->tree);

	if (file->carries_rpc)
		return NULL;
	for (struct exchange *each = log->waiting.first; each; each = each->next) {
		struct smb_transaction *transaction = transaction_of(each);

		if (transaction->kind == SMB_FILE && transaction->file == file->number &&
		    transaction->header.command == header->command) {
			each->key = header->id;
			return log->latest = transaction;
		}
	}
	if (!smb_log_open(parse, log, SMB_FILE))
		return NULL;

	struct record part = record_part(parse);

	log->latest->file = file->number;
	log->latest->is_read = is_read;
	smb_describe_text(&part, "smb.filename", file->name);
	smb_describe_text(&part, "smb.share",
			  tree ? (struct smb_text){ kept_span(&tree->name), tree->is_wide }
			       : (struct smb_text){ 0 });
	smb_describe_id(&part, "smb.fuid", file->id);
	smb_log_add(parse, log->latest, &part);
	return log->latest;
}

void smb_log_close_file(struct parse *parse, struct smb_log *log, uint64_t number)
{
	for (struct exchange *each = log->waiting.first, *next; each; each = next) {
		next = each->next;
		if (transaction_of(each)->kind == SMB_FILE && transaction_of(each)->file == number)
			exchange_close(parse, &log->waiting, each);
	}
}

void smb_log_ask_tree(struct parse *parse, struct smb_log *log, struct smb_text path)
{
	const struct span pipes = path.wide ? SPAN("I\0P\0C\0$\0") : SPAN("IPC$");

	if (!smb_log_open(parse, log, SMB_TREE_CONNECT))
		return;
	log->latest->is_wide = path.wide;
	log->latest->is_pipe = span_equal_nocase(span_from(path.bytes, path.bytes.len - pipes.len), pipes);
	record_keep(parse, &log->latest->name, span_part(path.bytes, 0, MAX_RECORD_TEXT), MAX_RECORD_TEXT);
}

void smb_log_tree_connected(struct parse *parse, struct smb_log *log, struct smb_transaction *transaction,
			    bool is_pipe)
{
	struct logged_tree *tree = &log->trees[log->tree_count++ % LOGGED_TREES];

	transaction->is_pipe = is_pipe;
	kept_clear(parse, &tree->name);
	*tree = (struct logged_tree){ transaction->header.tree, transaction->is_wide };
	record_keep(parse, &tree->name, kept_span(&transaction->name), MAX_RECORD_TEXT);
}

void smb_log_dialect(struct smb_log *log, struct span name)
{
	log->dialect_len =
		(uint8_t)(put_span(log->dialect, span_part(name, 0, sizeof log->dialect)) - log->dialect);
}

void smb_log_rpc(struct parse *parse, struct smb_log *log, const struct rpc *rpc, struct span packet)
{
	struct smb_transaction *call = NULL;

	smb_log_settle(parse, log);

	/* Until now, the command that carries it could have been a file's. */
	struct smb_transaction *carrier = find_asked(log, log->current[parse->direction].id);

	if (carrier && carrier->kind != SMB_FILE && carrier->kind != SMB_IOCTL)
		carrier = NULL;
	for (struct exchange *each = log->waiting.first; each; each = each->next)
		if (transaction_of(each)->pipe == (uintptr_t)rpc &&
		    rpc_summary_awaits(&transaction_of(each)->rpc, packet))
			call = transaction_of(each);
	if (!call && carrier) {
		call = carrier;
		call->kind = SMB_DCERPC;
		call->is_read = false;
		call->exchange.parts.len = 0;
	} else if (carrier) {
		carrier->is_left_out = true;
	}
	log->latest = call ?: smb_log_open(parse, log, SMB_DCERPC);
	if (!log->latest)
		return;
	log->latest->pipe = (uintptr_t)rpc;
	rpc_summary_add(parse, &log->latest->rpc, rpc, packet);
	log->latest->is_complete = log->latest->rpc.is_complete;
}

void smb_log_finish(struct parse *parse, struct smb_log *log)
{
	exchange_close_all(parse, &log->waiting);
	for (unsigned i = 0; i < LOGGED_TREES; i++)
		kept_clear(parse, &log->trees[i].name);
}
