#include "control/metrics.h"

#include <ctype.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <netdb.h>

#include "base/heap.h"
#include "control/reload.h"
#include "verdict/blocks.h"
#include "verdict/exemptions.h"

enum { MAX_NAME_BYTES = 128, MAX_CLIENTS = 32, CLIENT_TIMEOUT_S = 10 };

static const double seconds_a_ns = 1e-9;
static const char drop_prefix[] = "drop.";

static void print_head(const char *name, const char *type, const char *help, FILE *out)
{
	fprintf(out, "# HELP weir_%s %s\n# TYPE weir_%s %s\n", name, help, name, type);
}

static bool is_drop(enum counter id)
{
	return strncmp(counter_table[id].name, drop_prefix, strlen(drop_prefix)) == 0;
}

static void print_counter(enum counter id, uint64_t value, FILE *out)
{
	const struct counter_info *row = &counter_table[id];
	bool is_level = strstr(row->unit, " now");
	char name[MAX_NAME_BYTES];
	snprintf(name, sizeof name, "%s%s", row->name, is_level ? "" : "_total");
	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	fprintf(out, "# HELP weir_%s %s: %s\n# TYPE weir_%s %s\nweir_%s %" PRIu64 "\n", name, row->unit,
		row->help, name, is_level ? "gauge" : "counter", name, value);
}

static void print_counters(const struct run *run, FILE *out)
{
	struct counters total = { 0 };
	run_add_counters(run, &total);
	for (enum counter id = 0; id < COUNTERS; id++)
		if (!is_drop(id) && id != COUNTER_busy_ns)
			print_counter(id, total.value[id], out);
	print_head("drop_total", "counter", "packets dropped, by reason", out);
	for (enum counter id = 0; id < COUNTERS; id++)
		if (is_drop(id))
			fprintf(out, "weir_drop_total{reason=\"%s\"} %" PRIu64 "\n",
				counter_table[id].name + strlen(drop_prefix), total.value[id]);
}

static void print_gauge(const char *name, const char *help, double value, FILE *out)
{
	print_head(name, "gauge", help, out);
	fprintf(out, "weir_%s %.0f\n", name, value);
}

static void print_ports(const struct run *run, FILE *out)
{
	static const struct {
		const char *name, *help;
		size_t offset;
	} rows[] = {
		{ "port_received_total", "packets received by each port",
		  offsetof(struct port_traffic, received) },
		{ "port_received_bytes_total", "bytes received by each port",
		  offsetof(struct port_traffic, received_bytes) },
		{ "port_sent_total", "packets sent by each port", offsetof(struct port_traffic, sent) },
		{ "port_dropped_total", "packets dropped, by the port that they came in by",
		  offsetof(struct port_traffic, dropped) },
		{ "port_missed_total", "packets lost at each port before weir saw them",
		  offsetof(struct port_traffic, missed) },
	};
	for (size_t row = 0; row < COUNT_OF(rows); row++) {
		print_head(rows[row].name, "counter", rows[row].help, out);
		for (unsigned i = 0; i < run->team.port_count; i++) {
			const struct port_traffic traffic = team_port_traffic(run->workers, i);
			fprintf(out, "weir_%s{port=\"%u\"} %" PRIu64 "\n", rows[row].name, i + 1,
				*(const uint64_t *)((const char *)&traffic + rows[row].offset));
		}
	}
}

static void copy_drops(void *drops, struct engine *engine, unsigned worker)
{
	memcpy(((struct sid_drops(*)[MAX_COUNTED_SIDS + 1]) drops)[worker], engine_blocks(engine)->by_sid,
	       sizeof engine_blocks(engine)->by_sid);
}

/* A sid that has a series keeps it, so that each only grows. */
static void print_drops_by_sid(struct run *run, FILE *out)
{
	const size_t count = team_size(run->team.settings) * (size_t)(MAX_COUNTED_SIDS + 1);
	struct sid_drops *own = heap_zalloc(count, sizeof *own), *sums = run->drops_by_sid;
	team_visit_engines(run->workers, copy_drops, own);
	for (size_t i = 0; i <= MAX_COUNTED_SIDS; i++)
		sums[i].packets = 0;
	for (size_t i = 0; i < count; i++)
		sid_drops_for(sums, own[i].sid)->packets += own[i].packets;
	print_head("rule_drop_total", "counter",
		   "packets dropped by a rule, or in a flow that it had blocked", out);
	for (size_t i = 0; i < MAX_COUNTED_SIDS && sums[i].sid; i++)
		fprintf(out, "weir_rule_drop_total{sid=\"%u\"} %" PRIu64 "\n", sums[i].sid, sums[i].packets);
	fprintf(out, "weir_rule_drop_total{sid=\"other\"} %" PRIu64 "\n", sums[MAX_COUNTED_SIDS].packets);
	free(own);
}

void metrics_print(struct run *run, FILE *out)
{
	team_measure(run->workers);
	print_counters(run, out);
	print_head("worker_busy_seconds_total", "counter", "time that each worker spent on traffic", out);
	for (unsigned i = 0; i < team_size(run->team.settings); i++)
		fprintf(out, "weir_worker_busy_seconds_total{worker=\"%u\"} %.6f\n", i + 1,
			(double)counter_read(team_counters(run->workers, i), COUNTER_busy_ns) * seconds_a_ns);
	print_ports(run, out);
	print_drops_by_sid(run, out);
	print_head("link_up", "gauge", "whether a port has a link", out);
	for (unsigned i = 0; i < run->team.port_count; i++)
		fprintf(out, "weir_link_up{port=\"%u\"} %d\n", i + 1, run->links.state[i] == LINK_UP);
	const struct rule_list *list = ruleset_rules(run->ruleset);
	print_gauge("rules_loaded", "rules in force", (double)list->loaded, out);
	print_gauge("rules_refused", "rules that could not be loaded", (double)list->refused, out);
	print_gauge("rules_timestamp_seconds", "when the rules came into force",
		    (double)reload_state(run->reload)->in_force_since, out);
	print_gauge("trying", "whether a candidate rule set is being tried", run->candidate != NULL, out);
	print_gauge("exemptions", "of `weirctl allow` that hold now",
		    run->exemptions ? run->exemptions->count : 0, out);
	print_gauge("uptime_seconds", "since the workers started", run_seconds(run), out);
}

struct metrics_server {
	struct run *run;
	struct MHD_Daemon *daemon;
};

static enum MHD_Result
answer(void *user, struct MHD_Connection *connection, const char *url, const char *method,
       const char *version, const char *upload,
       size_t *upload_len, /* NOLINT(readability-non-const-parameter): the library's type */
       void **state)
{
	const struct metrics_server *server = user;
	bool is_found = strcmp(method, MHD_HTTP_METHOD_GET) == 0 && strcmp(url, "/metrics") == 0;
	char *text;
	size_t len;
	FILE *out = heap_stream(&text, &len);
	if (is_found)
		metrics_print(server->run, out);
	else
		fputs("Only GET /metrics is served here.\n", out);
	fclose(out);
	struct MHD_Response *response = MHD_create_response_from_buffer(len, text, MHD_RESPMEM_MUST_FREE);
	if (!response)
		heap_exhausted();
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4");
	enum MHD_Result result =
		MHD_queue_response(connection, is_found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
	MHD_destroy_response(response);
	return result;
}

struct metrics_server *metrics_listen(struct run *run, struct error *error)
{
	const struct settings *settings = run->team.settings;
	char port[sizeof "65535"];
	snprintf(port, sizeof port, "%u", (uint16_t)settings->metrics_port);
	struct addrinfo *place;
	if (getaddrinfo(settings->metrics_address, port, &(struct addrinfo){ .ai_flags = AI_NUMERICHOST },
			&place)) {
		error_set(error, "metrics.address: '%s' is not an IP address", settings->metrics_address);
		return NULL;
	}
	struct metrics_server *server = heap_zalloc(1, sizeof *server);
	server->run = run;
	server->daemon = MHD_start_daemon(MHD_USE_EPOLL | (place->ai_family == AF_INET6 ? MHD_USE_IPv6 : 0),
					  (uint16_t)settings->metrics_port, NULL, NULL, answer, server,
					  MHD_OPTION_SOCK_ADDR, place->ai_addr, MHD_OPTION_CONNECTION_LIMIT,
					  (unsigned)MAX_CLIENTS, MHD_OPTION_CONNECTION_TIMEOUT,
					  (unsigned)CLIENT_TIMEOUT_S, MHD_OPTION_END);
	if (!server->daemon) {
		error_set(error, "cannot serve metrics on %s port %s: %m", settings->metrics_address, port);
		free(server);
		server = NULL;
	}
	freeaddrinfo(place);
	return server;
}

int metrics_descriptor(struct metrics_server *server)
{
	return server ? MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd : -1;
}

void metrics_serve(struct metrics_server *server)
{
	/* A timeout of zero means that there is more to do at once. */
	enum { MAX_ROUNDS = 16 };
	MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
	for (unsigned round = 0; server && round < MAX_ROUNDS && !timeout_ms; round++)
		if (!MHD_run(server->daemon) || !MHD_get_timeout(server->daemon, &timeout_ms))
			return;
}

void metrics_close(struct metrics_server *server)
{
	if (server)
		MHD_stop_daemon(server->daemon);
	free(server);
}
