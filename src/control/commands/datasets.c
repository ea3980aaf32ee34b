#include "control/commands/datasets.h"

#include "base/heap.h"
#include "base/log.h"
#include "base/syntax.h"
#include "control/feeds.h"

struct request {
	struct call *call;
	struct dataset *set;
	const char *argument; /* an entry or a flag, or NULL */
	const char *context;  /* JSON, or NULL */
	struct span key;
};

typedef bool action_fn(struct request *request);

json_t *datasets_describe(const struct run *run)
{
	const struct catalog *catalog = feeds_catalog(run);
	json_t *sets = json_array();
	for (size_t i = 0; i < catalog->count; i++) {
		const struct dataset *set = catalog->sets[i];
		const struct table *table = &dataset_contents(set)->table;
		json_array_append_new(
			sets, json_pack("{so ss sI sI sI so*}", "name", command_text(set->definition.name),
					"type", set_type_name(set->definition.type), "entries",
					(json_int_t)table->count, "bytes", (json_int_t)table_memory(table),
					"hits", (json_int_t)set->hits, "age",
					set->written_at ? json_integer(time(NULL) - set->written_at) : NULL));
	}
	return sets;
}

static bool say(const struct request *request, const char *text)
{
	fputs(text, request->call->out);
	return true;
}

static bool add(struct request *request)
{
	json_t *object = request->context ? json_loads(request->context, 0, NULL) : NULL;
	char *context = json_is_object(object) ? json_dumps(object, JSON_COMPACT) : NULL;
	json_decref(object);
	const struct item item = { request->key, span_of(context ? context : "") };
	const struct set_readers readers = feeds_readers(request->call->run);
	const bool good = !request->context || (context && item.context.len <= MAX_ENTRY_CONTEXT);
	if (good)
		say(request,
		    dataset_add(request->set, &item, &readers) ? "data added" : "data already in set");
	free(context);
	return good || error_set(request->call->error,
				 "the context must be a JSON object of at most %d bytes", MAX_ENTRY_CONTEXT);
}

static bool take_out(struct request *request)
{
	return say(request, dataset_remove(request->set, request->key) ? "data removed" : "data not found");
}

/* As a rule would find it: within a prefix, or under a domain. */
static bool look_up(struct request *request)
{
	const struct contents *contents = dataset_contents(request->set);
	const struct set_entry *entry = table_find(&contents->table, request->key);
	struct span bytes = { request->key.data, request->key.len - set_type_is_address(contents->type) };
	if (entry)
		return say(request, "item found in set");
	if (!(entry = contents_find(contents, bytes, false)))
		return error_set(request->call->error, "item not found in set");
	say(request, "item found in set, under ");
	entry_print(contents->type, entry_item(entry).key, true, request->call->out);
	return true;
}

static bool clear(struct request *request)
{
	const struct set_readers readers = feeds_readers(request->call->run);
	dataset_clear(request->set, &readers);
	return say(request, "dataset cleared");
}

static bool reload(struct request *request)
{
	struct call *call = request->call;
	if (request->argument && strcmp(request->argument, "--force") != 0)
		return error_set(call->error, "usage: dataset reload NAME [--force]");
	if (feeds_reload(call->run, request->set, request->argument, call->out, call->error))
		return true;
	log_line("%s", call->error->text);
	return false;
}

static bool find_set(struct request *request, const char *name)
{
	request->set = catalog_find(feeds_catalog(request->call->run), name);
	return request->set || error_set(request->call->error, "there is no dataset %s", name);
}

static bool act_on_entry(struct request *request, action_fn *action, bool is_plain)
{
	uint8_t *room = heap_zalloc(1, MAX_ENTRY_KEY);
	const bool good = entry_parse(request->set->definition.type, span_of(request->argument), is_plain,
				      room, &request->key, request->call->error) &&
			  action(request);
	free(room);
	return good;
}

static bool act_for_suricata(struct call *call, action_fn *action)
{
	struct request request = { call, .argument = call->argc > 2 ? call->argv[2] : NULL,
				   .context = call->argc > 3 ? call->argv[3] : NULL };
	if (!find_set(&request, call->argv[0]))
		return false;
	const enum set_type type = request.set->definition.type;
	if (!syntax_is(call->argv[1], set_type_name(type)))
		return error_set(call->error, "the dataset %s has the type %s", call->argv[0],
				 set_type_name(type));
	return request.argument ? act_on_entry(&request, action, false) : action(&request);
}

bool command_dataset_add(struct call *call)
{
	return act_for_suricata(call, add);
}

bool command_dataset_remove(struct call *call)
{
	return act_for_suricata(call, take_out);
}

bool command_dataset_lookup(struct call *call)
{
	return act_for_suricata(call, look_up);
}

bool command_dataset_clear(struct call *call)
{
	return act_for_suricata(call, clear);
}

bool command_dataset_dump(struct call *call)
{
	fputs("datasets dump done", call->out);
	return feeds_save(call->run, call->error);
}

bool command_dataset(struct call *call)
{
	static action_fn *const on_entries[] = { add, take_out, look_up };
	const char *name = call->argv[0];
	const int index = syntax_choice(name, "add remove lookup");
	struct request request = { call, .argument = call->argc == 3 ? call->argv[2] : NULL };
	if (index >= 0 && call->argc == 3)
		return find_set(&request, call->argv[1]) && act_on_entry(&request, on_entries[index], true);
	if (syntax_is(name, "reload") && (call->argc == 2 || call->argc == 3))
		return find_set(&request, call->argv[1]) && reload(&request);
	if (syntax_is(name, "clear") && call->argc == 2)
		return find_set(&request, call->argv[1]) && clear(&request);
	if (syntax_is(name, "save") && call->argc == 1)
		return command_dataset_dump(call);
	return error_set(call->error,
			 "usage: dataset reload NAME [--force] | add NAME ENTRY | remove NAME ENTRY | "
			 "lookup NAME ENTRY | clear NAME | save");
}
