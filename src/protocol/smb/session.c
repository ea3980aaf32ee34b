#include "protocol/smb/smb.h"
#include "protocol/worker.h"

enum { NAME_MOST = 2048 };

/* An open file or pipe. */
struct smb_handle {
	uint64_t file, last_use;
	struct kept name;
	bool wide_name;
	struct file contents;
	struct message message; /* a file's bytes in one direction */
	struct rpc *pipe;
};

/* A tree connect or a logon. */
struct names {
	struct message message;
	struct smb_text text[SMB_FIELDS];
};

static bool give_text(struct parse *parse, struct smb_text text, struct span *value)
{
	if (text.wide)
		return give_utf16(parse, text.bytes, value);
	return give_span(span_take_until(&text.bytes, '\0'), value);
}

static bool names_get(struct parse *parse, struct message *message, const struct field_request *request,
		      struct span *value)
{
	const struct names *names = CONTAINER_OF(message, struct names, message);
	const struct span pipes = SPAN("IPC$");

	if (!give_text(parse, names->text[request->field], value))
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
	message_whole(parse, &names.message, names_get, BIT(SMB_SHARE) | BIT(SMB_NAMED_PIPE));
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
	message_whole(parse, &names.message, names_get, BIT(SMB_USER) | BIT(SMB_DOMAIN));
}

static struct smb_tree *find_tree(struct smb *smb, uint32_t id)
{
	for (size_t i = 0; i < SMB_TREES_MOST; i++)
		if (smb->trees[i].known && smb->trees[i].id == id)
			return &smb->trees[i];
	return NULL;
}

void smb_tree_connected(struct smb *smb, uint32_t id, bool pipes)
{
	struct smb_tree *tree = find_tree(smb, id);
	if (!tree)
		tree = &smb->trees[smb->trees_seen++ % SMB_TREES_MOST];
	*tree = (struct smb_tree){ .id = id, .known = true, .pipes = pipes };
}

static void end_file_message(struct parse *parse, struct smb_handle *handle)
{
	if (!handle->contents.open)
		return;
	file_close(parse, &handle->message, &handle->contents);
	message_end(parse, &handle->message);
}

static void free_handle(struct parse *parse, struct smb_handle **slot)
{
	struct smb_handle *handle = *slot;
	if (!handle)
		return;
	end_file_message(parse, handle);
	if (handle->pipe) {
		rpc_finish(parse, handle->pipe);
		arena_free(parse->arena, handle->pipe);
	}
	kept_clear(parse, &handle->name);
	arena_free(parse->arena, handle);
	*slot = NULL;
}

/* A pipe holds what was bound, which cannot be learnt again, so files give way first. */
static uint64_t worth(const struct smb_handle *handle)
{
	return handle ? handle->last_use | (handle->pipe ? BIT(63) : 0) : 0;
}

/* The file's slot, or else the best one to put it in. */
static struct smb_handle **find_slot(struct smb *smb, uint64_t file)
{
	struct smb_handle **cheapest = smb->handles;
	for (struct smb_handle **slot = smb->handles; slot < smb->handles + SMB_HANDLES_MOST; slot++) {
		if (*slot && (*slot)->file == file)
			return slot;
		if (worth(*slot) < worth(*cheapest))
			cheapest = slot;
	}
	return cheapest;
}

static struct smb_handle *use_handle(struct parse *parse, struct smb *smb, uint64_t file)
{
	struct smb_handle **slot = find_slot(smb, file);

	if (*slot && (*slot)->file != file) {
		COUNT(parse->counters, smb_handles_forgotten);
		if ((*slot)->pipe)
			parse->limit = LIMIT_smb_handles;
		free_handle(parse, slot);
	}
	if (!*slot)
		*slot = parse_zalloc(parse, sizeof **slot);
	if (*slot) {
		(*slot)->file = file;
		(*slot)->last_use = ++smb->uses;
	}
	return *slot;
}

void smb_close(struct parse *parse, struct smb *smb, uint64_t file)
{
	struct smb_handle **slot = find_slot(smb, file);
	if (*slot && (*slot)->file == file)
		free_handle(parse, slot);
}

static struct smb_request *request_for(struct smb *smb, const struct smb_command *command)
{
	return &smb->requests[command->id % SMB_REQUESTS_MOST];
}

void smb_ask_about(struct smb *smb, const struct smb_command *command, uint64_t file)
{
	struct smb_request *request = request_for(smb, command);
	request->id = command->id;
	request->tree = command->tree;
	request->file = file;
}

void smb_ask_open(struct parse *parse, struct smb *smb, const struct smb_command *command,
		  struct smb_text name)
{
	struct smb_request *request = request_for(smb, command);
	smb_ask_about(smb, command, 0);
	request->name.len = 0;
	request->wide_name = name.wide;
	kept_append(parse, &request->name, span_part(name.bytes, 0, NAME_MOST), NAME_MOST);
}

void smb_opened(struct parse *parse, struct smb *smb, const struct smb_command *command, uint64_t file)
{
	struct smb_request *request = request_for(smb, command);

	smb_close(parse, smb, file);
	struct smb_handle *handle = request->id == command->id ? use_handle(parse, smb, file) : NULL;
	if (!handle)
		return;
	handle->name = request->name;
	handle->wide_name = request->wide_name;
	request->name = (struct kept){ 0 };
	request->file = file;
}

static bool handle_get(struct parse *parse, struct message *message, const struct field_request *request,
		       struct span *value)
{
	const struct smb_handle *handle = CONTAINER_OF(message, struct smb_handle, message);
	if (request->field != FILE_NAME)
		return file_get(&handle->contents, request->field, value);
	return give_text(parse, (struct smb_text){ kept_span(&handle->name), handle->wide_name }, value);
}

/* In the order they are sent, whatever their offsets in the file. */
static void deliver_file_bytes(struct parse *parse, struct smb_handle *handle, struct span bytes)
{
	if (handle->message.direction != parse->direction)
		end_file_message(parse, handle);
	if (!handle->contents.open)
		message_begin(parse, &handle->message, parse->direction, handle_get);
	file_write(parse, &handle->message, &handle->contents, bytes);
}

/* If the tree connect was missed, a handle's first bytes tell a pipe from a file. */
static bool is_pipe(struct smb *smb, const struct smb_handle *handle, uint32_t tree_id, struct span bytes)
{
	const struct smb_tree *tree = find_tree(smb, tree_id);
	if (tree)
		return tree->pipes;
	if (handle->contents.open)
		return false;
	return bytes.len >= RPC_HEADER_LEN ? rpc_is_header(bytes.data) : span_starts(bytes, SPAN("\x05"));
}

static void deliver(struct parse *parse, struct smb *smb, const struct smb_transfer *transfer,
		    struct span bytes)
{
	struct smb_handle *handle = bytes.len ? use_handle(parse, smb, transfer->file) : NULL;
	if (!handle)
		return;
	if (!handle->pipe && is_pipe(smb, handle, transfer->tree, bytes))
		handle->pipe = parse_zalloc(parse, sizeof *handle->pipe);
	if (!handle->pipe) {
		deliver_file_bytes(parse, handle, bytes);
		return;
	}
	handle->pipe->in_pipe = true;
	handle->pipe->first_field = FILE_FIELDS;
	rpc_read_stream(parse, handle->pipe, bytes);
}

void smb_carry(struct parse *parse, struct smb *smb, const struct smb_command *command, size_t offset,
	       size_t len)
{
	const struct smb_request *request = request_for(smb, command);
	const struct span present = span_part(command->message, offset, len);
	const bool asked = request->id == command->id;
	struct smb_transfer *transfer = &smb->transfer[parse->direction];

	*transfer = (struct smb_transfer){
		.file = asked ? request->file : 0,
		.tree = asked ? request->tree : command->tree,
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
	for (size_t i = 0; i < SMB_HANDLES_MOST; i++)
		free_handle(parse, &smb->handles[i]);
	for (size_t i = 0; i < SMB_REQUESTS_MOST; i++)
		kept_clear(parse, &smb->requests[i].name);
}
