#include "protocol/events.h"
#include "protocol/smb/files.h"
#include "protocol/smb/smb.h"
#include "protocol/worker.h"

enum { MAX_OPEN = 16384 }; /* as many files as Samba and Windows allow a connection */

struct smb_tree {
	struct id_entry entry;
	bool pipes;
};

/* A request whose response does not repeat what it was about. */
struct smb_request {
	struct id_entry entry;
	uint64_t file, position;
	uint32_t tree;
};

/* A tree connect or a logon. */
struct names {
	struct message message;
	struct smb_text text[SMB_FIELDS];
};

static bool is_logged(const struct parse *parse)
{
	return record_is_logged(parse) || parse_wants_events(parse, SMB_EVENT);
}

void smb_begin_command(struct parse *parse, struct smb *smb, uint8_t version,
		       const struct smb_command *command, smb_log_fn *log)
{
	struct message message;

	smb->version = version;
	if (is_logged(parse))
		log(parse, smb, command);
	if (parse_wants(parse, BIT(SMB_VERSION)))
		message_whole(parse, &message, smb_version_get, BIT(SMB_VERSION));
}

static void observe_pipe(struct parse *parse, const struct rpc *rpc, struct span packet)
{
	smb_log_rpc(parse, &((struct smb *)parse->state)->log, rpc, packet);
}

static bool names_get(struct parse *parse, struct message *message, const struct field_request *request,
		      struct span *value)
{
	const struct names *names = CONTAINER_OF(message, struct names, message);
	const struct span pipes = SPAN("IPC$");

	if (request->field == SMB_VERSION)
		return smb_version_get(parse, message, request, value);
	if (!smb_give_text(parse, names->text[request->field], value))
		return false;
	if (request->field != SMB_SHARE && request->field != SMB_NAMED_PIPE)
		return true;
	if (span_starts(*value, SPAN("\\\\"))) /* Suricata shows one of the two */
		span_take(value, 1);
	/* The name tells them apart before the server does, in time to stop the request. */
	return span_equal_nocase(span_from(*value, value->len - pipes.len), pipes) ==
	       (request->field == SMB_NAMED_PIPE);
}

void smb_ask_tree(struct parse *parse, struct smb_text path)
{
	struct names names = { .text = { [SMB_SHARE] = path, [SMB_NAMED_PIPE] = path } };
	message_whole(parse, &names.message, names_get,
		      BIT(SMB_VERSION) | BIT(SMB_SHARE) | BIT(SMB_NAMED_PIPE));
}

/* MS-NLMP 2.2.1.3: each text is a length, a spare length and an offset. */
static struct smb_text ntlm_text(struct span token, size_t at)
{
	enum { AT_FLAGS = 60, FLAG_UNICODE = 1 };
	return (struct smb_text){ span_part(token, load_le32(token.data + at + 4),
					    load_le16(token.data + at)),
				  token.data[AT_FLAGS] & FLAG_UNICODE };
}

void smb_log_on(struct parse *parse, struct span security)
{
	enum { AT_DOMAIN = 28, AT_USER = 36, FIXED_LEN = 64 };
	const struct span mark = SPAN("NTLMSSP\0\3\0\0\0");
	const uint8_t *start = security.len ? memmem(security.data, security.len, mark.data, mark.len) : NULL;
	const struct span token = span_from(security, start ? (size_t)(start - security.data) : SIZE_MAX);

	if (token.len < FIXED_LEN)
		return;
	struct names names = {
		.text = { [SMB_USER] = ntlm_text(token, AT_USER), [SMB_DOMAIN] = ntlm_text(token, AT_DOMAIN) }
	};
	message_whole(parse, &names.message, names_get, BIT(SMB_VERSION) | BIT(SMB_USER) | BIT(SMB_DOMAIN));
}

static void remove_entry(struct parse *parse, struct smb *smb, struct smb_table *table,
			 struct id_entry *entry)
{
	if (!entry)
		return;
	if (table == &smb->handles) {
		struct smb_handle *handle = CONTAINER_OF(entry, struct smb_handle, entry);
		smb_file_end(parse, handle);
		if (handle->pipe)
			rpc_finish(parse, handle->pipe);
		arena_free(parse->arena, handle->pipe);
		kept_clear(parse, &handle->name);
	}
	id_table_remove(parse, &table->entries, entry);
}

static void remove_id(struct parse *parse, struct smb *smb, struct smb_table *table, uint64_t id)
{
	remove_entry(parse, smb, table, id_table_find(parse, &table->entries, id));
}

/* Replaces any entry of that id. */
static void *add_entry(struct parse *parse, struct smb *smb, struct smb_table *table, uint64_t id,
		       size_t size)
{
	remove_id(parse, smb, table, id);
	for (struct id_entry *surplus; (surplus = id_table_surplus(&table->entries, MAX_OPEN));) {
		table->has_forgotten |= !surplus->is_retired;
		remove_entry(parse, smb, table, surplus);
	}
	struct id_entry *entry = id_table_add(parse, &table->entries, id, size);
	if (entry && !parse_sees_both_sides(parse)) /* nothing will end it */
		id_table_retire(&table->entries, entry);
	return entry;
}

/* Forgetting what was leaked harms nobody, so the limit is met only when something is missed. */
static void *recall(struct parse *parse, struct smb_table *table, uint64_t id)
{
	void *entry = id_table_find(parse, &table->entries, id);
	if (!entry && table->has_forgotten)
		parse_meet_limit(parse, LIMIT_smb_handles);
	return entry;
}

void smb_tree_connected(struct parse *parse, struct smb *smb, uint32_t id, bool pipes)
{
	struct smb_tree *tree = add_entry(parse, smb, &smb->trees, id, sizeof *tree);
	if (tree)
		tree->pipes = pipes;
}

void smb_leave_tree(struct parse *parse, struct smb *smb, uint32_t id)
{
	remove_id(parse, smb, &smb->trees, id);
}

void smb_close(struct parse *parse, struct smb *smb, uint64_t file)
{
	remove_id(parse, smb, &smb->handles, file);
}

void smb_ask_about(struct parse *parse, struct smb *smb, const struct smb_command *command, uint64_t file)
{
	struct smb_request *request = add_entry(parse, smb, &smb->requests, command->id, sizeof *request);
	if (!request)
		return;
	request->tree = command->tree;
	request->file = file;
	request->position = command->position;
}

static uint64_t file_of(const struct smb *smb, const struct smb_request *request)
{
	return request->file == smb->opened_as ? smb->opened : request->file;
}

void smb_ask_close(struct parse *parse, struct smb *smb, const struct smb_command *command, uint64_t file)
{
	struct smb_handle *handle = id_table_find(parse, &smb->handles.entries, file);
	if (handle)
		smb_file_end(parse, handle);
	smb_ask_about(parse, smb, command, file);
}

void smb_closed(struct parse *parse, struct smb *smb, const struct smb_command *command)
{
	const struct smb_request *request = id_table_find(parse, &smb->requests.entries, command->id);
	if (request)
		smb_close(parse, smb, file_of(smb, request));
}

/* Keyed, so that no sender can name it. */
static uint64_t provisional_id(const struct parse *parse, const struct smb_command *command)
{
	return command->id ^ parse->worker->key.word[0];
}

/* SMB 1 does not say how long a name is. */
struct span smb_up_to_nul(struct smb_text text)
{
	const size_t unit = text.wide ? 2 : 1;
	size_t len = 0;
	while (len + unit <= text.bytes.len && (text.bytes.data[len] || text.bytes.data[len + unit - 1]))
		len += unit;
	return span_part(text.bytes, 0, len);
}

uint64_t smb_ask_open(struct parse *parse, struct smb *smb, const struct smb_command *command,
		      struct smb_text name)
{
	const uint64_t file = provisional_id(parse, command);
	struct smb_handle *handle = add_entry(parse, smb, &smb->handles, file, sizeof *handle);
	if (handle) {
		handle->wide_name = name.wide;
		kept_append(parse, &handle->name, smb_up_to_nul(name), ARENA_LARGEST);
	}
	smb_ask_about(parse, smb, command, file);
	return file;
}

void smb_opened(struct parse *parse, struct smb *smb, const struct smb_command *command, uint64_t file)
{
	smb_close(parse, smb, file);
	smb->opened_as = provisional_id(parse, command);
	smb->opened = file;

	struct smb_request *request = id_table_find(parse, &smb->requests.entries, command->id);
	struct id_entry *handle = id_table_find(parse, &smb->handles.entries, smb->opened_as);
	if (handle)
		id_table_renumber(parse, &smb->handles.entries, handle, file);
	if (request)
		request->file = file;
}

void smb_answered(struct parse *parse, struct smb *smb, const struct smb_command *command)
{
	struct id_entry *request = id_table_find(parse, &smb->requests.entries, command->id);
	if (!request)
		return;
	id_table_retire(&smb->requests.entries, request);
	smb_close(parse, smb, provisional_id(parse, command));
}

struct smb_file smb_file_of(struct parse *parse, struct smb *smb, uint64_t number, struct span id)
{
	const struct smb_handle *handle = id_table_find(parse, &smb->handles.entries, number);

	if (!handle)
		return (struct smb_file){ number, id };
	return (struct smb_file){ number,
				  id,
				  { kept_span(&handle->name), handle->wide_name },
				  handle->pipe && handle->pipe->contexts.len };
}

/* If the tree connect was missed, a handle's first bytes tell a pipe from a file. */
static bool is_pipe(struct parse *parse, struct smb *smb, const struct smb_handle *handle, uint32_t tree_id,
		    struct span bytes)
{
	const struct smb_tree *tree = recall(parse, &smb->trees, tree_id);
	if (tree)
		return tree->pipes;
	if (handle->contents.open)
		return false;
	return bytes.len >= RPC_HEADER_LEN ? rpc_is_header(bytes.data) : span_starts(bytes, SPAN("\x05"));
}

static void deliver(struct parse *parse, struct smb *smb, struct smb_transfer *transfer, struct span bytes)
{
	if (!bytes.len)
		return;
	struct smb_handle *handle = recall(parse, &smb->handles, transfer->file);
	if (!handle)
		handle = add_entry(parse, smb, &smb->handles, transfer->file, sizeof *handle);
	if (!handle)
		return;
	if (!handle->pipe && is_pipe(parse, smb, handle, transfer->tree, bytes))
		handle->pipe = parse_zalloc(parse, sizeof *handle->pipe);
	if (!handle->pipe) {
		smb_file_write(parse, handle, transfer->position, bytes);
		smb_transfer_advance(transfer, bytes.len);
		return;
	}
	handle->pipe->smb_version = smb->version;
	handle->pipe->observe = record_is_logged(parse) ? observe_pipe : NULL;
	handle->pipe->first_field = FILE_FIELDS;
	rpc_read_stream(parse, handle->pipe, bytes);
}

void smb_carry(struct parse *parse, struct smb *smb, const struct smb_command *command, size_t offset,
	       size_t len)
{
	const struct smb_request *request = recall(parse, &smb->requests, command->id);
	const struct span present = span_part(command->message, offset, len);
	struct smb_transfer *transfer = &smb->transfer[parse->direction];

	*transfer = (struct smb_transfer){
		.file = request ? file_of(smb, request) : 0,
		.position = request ? request->position : SMB_NEXT_POSITION,
		.tree = request ? request->tree : command->tree,
		.padding = (uint32_t)(offset - min_u64(offset, command->message.len)),
		.len = (uint32_t)(len - present.len),
	};
	deliver(parse, smb, transfer, present);
}

void smb_carry_on(struct parse *parse, struct smb *smb, struct span bytes)
{
	struct smb_transfer *transfer = &smb->transfer[parse->direction];
	const struct span present = span_part(bytes, transfer->padding, transfer->len);

	transfer->padding -= min_u64(transfer->padding, bytes.len);
	transfer->len -= present.len;
	deliver(parse, smb, transfer, present);
}

void smb_session_finish(struct parse *parse, struct smb *smb)
{
	for (struct id_entry *handle; (handle = id_table_any(&smb->handles.entries));)
		remove_entry(parse, smb, &smb->handles, handle);
	id_table_fini(parse, &smb->handles.entries);
	id_table_fini(parse, &smb->requests.entries);
	id_table_fini(parse, &smb->trees.entries);
}
