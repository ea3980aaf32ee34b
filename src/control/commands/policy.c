#include "control/commands/policy.h"

#include "control/reload.h"

static bool read_number(struct call *call, unsigned long *number)
{
	char *end;
	*number = strtoul(call->argv[1], &end, 10);
	return (!*end && *number && *number <= MAX_POLICY_NODES) ||
	       error_set(call->error, "'%s' is not a number from 1 to %d", call->argv[1], MAX_POLICY_NODES);
}

static bool put_in_force(struct call *call, struct policy *edited)
{
	if (!edited || !reload_policy(call->run->reload, edited, &call->awaited_load, call->error))
		return false;
	fputs("done", call->out);
	return true;
}

static bool show(struct call *call)
{
	struct node_counts *node_counts = team_node_counts(call->run->workers);
	policy_print(call->run->policy, node_counts, call->out);
	free(node_counts);
	return true;
}

static bool set_initial(struct call *call)
{
	const char *entry = call->argc > 2 ? call->argv[2] : NULL;
	unsigned long place;
	return read_number(call, &place) &&
	       put_in_force(call, policy_set_initial(call->run->policy, place - 1, entry, call->error));
}

static bool set_node(struct call *call)
{
	return put_in_force(call, policy_set_node(call->run->policy, call->argv[1], call->error));
}

static bool remove_node(struct call *call)
{
	unsigned long id;
	return read_number(call, &id) &&
	       put_in_force(call, policy_remove_node(call->run->policy, (unsigned)id, call->error));
}

bool command_policy(struct call *call)
{
	static const struct {
		const char *name;
		size_t argument_count;
		command_fn *handler;
	} actions[] = {
		{ "show", 0, show },
		{ "set-init", 2, set_initial },
		{ "remove-init", 1, set_initial },
		{ "set-node", 1, set_node },
		{ "remove-node", 1, remove_node },
	};
	if (!call->run->policy)
		return error_set(call->error, "weir was started without a `policy` section");
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		if (!strcmp(call->argv[0], actions[i].name) && call->argc == 1 + actions[i].argument_count)
			return actions[i].handler(call);
	return error_set(call->error, "usage: policy show | set-init PLACE 'ENTRY' | remove-init PLACE | "
				      "set-node 'ENTRY' | remove-node ID");
}
