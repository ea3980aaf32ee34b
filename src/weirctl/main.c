/* The weirctl program. weir itself knows the commands; this adds only ways to show their answers. */
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/heap.h"
#include "views/changes.h"
#include "weirctl/views.h"

enum { EXIT_USAGE = 2 };

static const double min_interval_s = 0.1, max_interval_s = 3600;

static const char usage[] =
	"Usage: weirctl [-s SOCKET] [-j] COMMAND [ARGUMENT...]\n"
	"\n"
	"  status                    the rules in force, the ports and the workers\n"
	"  counters [PREFIX]         every counter, or those that start so\n"
	"  flows [COUNT] [ADDRESS]   the largest open flows\n"
	"  rules [COUNT]             the rules that were evaluated most\n"
	"  top [SECONDS]             a live view of load, the filter funnel, drops and rules\n"
	"  reload [--force]          load the rules and lists again, and say what has changed; --force\n"
	"                            goes on even if a rule in force is unreadable, or over half are gone\n"
	"  try PATH...               run these rules beside those in force, to no effect; --stop ends that\n"
	"  try --report              what they would change; fails past --max-new-blocks N\n"
	"  promote [--force]         put them in force; rollback restores the rules before them\n"
	"  why [COUNT] ADDRESS       that host's latest blocked and paced flows; --pcap FILE writes "
	"evidence\n"
	"  allow ADDRESS --for TIME  exempt it from all drop rules, or from --sid N, and unblock its flows\n"
	"  upgrade                   start the installed weir anew, and hand it the ports and the flows\n"
	"  policy ACTION ...         show the policy graph, or change it with set-init and set-node\n"
	"  dataset reload NAME       read one dataset's file again; --force takes even one that looks torn\n"
	"  dataset add NAME ENTRY    also remove and lookup; and clear NAME, and save\n"
	"  help                      the further commands of the running weir\n"
	"\n"
	"  -s, --socket PATH         default: $WEIR_SOCKET, ./weir.sock or /run/weir/weir.sock\n"
	"  -j, --json                print the answer as JSON\n";

static view_fn *view_of(const char *command)
{
	static const struct {
		const char *command;
		view_fn *view;
	} views[] = {
		{ "status", view_status },
		{ "counters", view_counters },
		{ "flows", view_flows },
		{ "rules", view_rules },
		{ "ruleset-failed-rules", view_failed_rules },
		{ "why", view_why },
		{ "allow", view_allow },
	};
	for (size_t i = 0; i < COUNT_OF(views); i++)
		if (strcmp(views[i].command, command) == 0)
			return views[i].view;
	return view_plain;
}

static json_t *ask_counters(struct client *client, const char *prefix, struct error *error)
{
	json_t *nested = client_ask(client, "dump-counters", NULL, error);
	if (!nested)
		return NULL;
	json_t *flat = counters_flatten(nested, prefix);
	json_decref(nested);
	if (json_object_size(flat))
		return flat;
	json_decref(flat);
	error_set(error, "no counter starts with '%s'", prefix);
	return NULL;
}

static bool top(struct client *client, const char *interval, struct error *error)
{
	char *end;
	double seconds = strtod(interval, &end);
	if (!*end && seconds >= min_interval_s && seconds <= max_interval_s)
		return top_run(client, seconds, error);
	return error_set(error, "the interval must be from %g to %g seconds", min_interval_s, max_interval_s);
}

/* Takes a flag out of the words, with its value if it has one. Returns that, or else the flag; or NULL. */
static char *take_flag(char **words, const char *flag, bool has_value)
{
	while (*words && strcmp(*words, flag) != 0)
		words++;
	char *found = *words ? words[has_value] : NULL;
	for (; found && (words[0] = words[1 + has_value]); words++)
		continue;
	return found;
}

/* weir has its own working folder. */
static json_t *ask_try(struct client *client, char **words, struct error *error)
{
	size_t count = 0;
	char **paths = NULL, folder[PATH_MAX];
	if (!getcwd(folder, sizeof folder)) {
		error_set(error, "cannot name the current folder: %m");
		return NULL;
	}
	for (; *words; words++) {
		const bool is_relative = **words != '/' && **words != '-';
		if (asprintf(APPEND(paths, count), "%s%s%s", is_relative ? folder : "",
			     is_relative ? "/" : "", *words) < 0)
			heap_exhausted();
	}
	*APPEND(paths, count) = NULL;
	json_t *message = client_ask(client, "try", paths, error);
	for (size_t i = 0; i < count; i++)
		free(paths[i]);
	free(paths);
	return message;
}

/* It is weirctl that writes the file, so that weir writes nowhere at another's word. */
static json_t *ask_why(struct client *client, char **words, struct error *error)
{
	const char *path = take_flag(words, "--pcap", true);
	char **end = words;
	while (*end)
		end++;
	if (path) {
		end[0] = "--evidence";
		end[1] = NULL;
	}
	json_t *message = client_ask(client, "why", words, error);
	if (!message || !path || why_save_evidence(message, path, error))
		return message;
	json_decref(message);
	return NULL;
}

static json_t *ask(struct client *client, char **words, struct error *error)
{
	if (strcmp(words[0], "counters") == 0)
		return ask_counters(client, words[1] ? words[1] : "", error);
	if (strcmp(words[0], "try") == 0)
		return ask_try(client, words + 1, error);
	return strcmp(words[0], "why") == 0 ? ask_why(client, words + 1, error)
					    : client_ask(client, words[0], words + 1, error);
}

static bool perform(struct client *client, char **words, bool as_json, struct error *error)
{
	if (strcmp(words[0], "top") == 0)
		return top(client, words[1] ? words[1] : "1", error);
	as_json |= take_flag(words + 1, "--json", false) != NULL;
	const bool is_report = strcmp(words[0], "try") == 0 && words[1] && strcmp(words[1], "--report") == 0;
	const char *limit = is_report ? take_flag(words + 1, "--max-new-blocks", true) : NULL;
	json_t *message = ask(client, words, error);
	if (client->report)
		view_plain(client->report, as_json ? stderr : stdout);
	if (message)
		(as_json ? view_json : is_report ? view_trial : view_of(words[0]))(message, stdout);
	fflush(stdout);
	const bool good = message && (!limit || trial_is_within(message, limit, error));
	json_decref(message);
	return good;
}

static const char *preset_socket(void)
{
	const char *path = getenv("WEIR_SOCKET");
	if (path && *path)
		return path;
	return access("weir.sock", F_OK) == 0 ? "weir.sock" : "/run/weir/weir.sock";
}

int main(int argc, char **argv)
{
	static const struct option options[] = { { "socket", required_argument, NULL, 's' },
						 { "json", no_argument, NULL, 'j' },
						 { "version", no_argument, NULL, 'V' },
						 { "help", no_argument, NULL, 'h' },
						 { 0 } };
	const char *path = preset_socket();
	bool as_json = false;
	int option;
	while ((option = getopt_long(argc, argv, "+s:jVh", options, NULL)) == 's' || option == 'j') {
		path = option == 's' ? optarg : path;
		as_json |= option == 'j';
	}
	if (option == 'h' || option == 'V') {
		fputs(option == 'h' ? usage : "weirctl " WEIR_VERSION "\n", stdout);
		return EXIT_SUCCESS;
	}
	if (option != -1 || optind == argc) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	signal(SIGPIPE, SIG_IGN);
	struct client client;
	struct error error;
	bool good = client_open(&client, path, &error) && perform(&client, argv + optind, as_json, &error);
	client_close(&client);
	if (!good) {
		fputs("weirctl: ", stderr);
		view_line(error.text, stderr);
	}
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
