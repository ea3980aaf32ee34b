/*
 * Usage: worst_case_benchmark [RULES [ETHERNET_CAPTURE [CASE]]]
 *
 * For each worst case, in CPU time: what a wire byte of it costs; how that grows when there is four times as
 * much; and what honest traffic keeps of its throughput when the case is 1% of the wire's bytes. Without
 * arguments, the rules and the honest traffic are made up. Fails if a case misses a goal.
 *
 * The worker is live, never idle and has no `detect.effort-reserve` left, as under a lasting attack. The last
 * column says how many of a case's packets that left to the `uninspected` setting.
 */
#include <net/ethernet.h>
#include <pcap/pcap.h>
#include <time.h>

#include "hostile/text.h"
#include "hostile/worst_cases.h"
#include "rules/load.h"
#include "test.h"
#include "verdict/effort.h"

enum { HONEST_BYTES = 48 << 20, SHARE = 100, GROWTH = 4, LAPS = 5, MADE_UP_RULES = 3000 };
enum { CLIENT_PORT = 40000, HTTP_PORT = 80, MAX_PAGE_BYTES = 60000, NS_PER_S = 1000000000 };

/* Linear work has a growth of 1 and quadratic work of 4; filling a window or a cache lies between. */
static const double MAX_GROWTH = 2, MIN_KEPT = 0.8;

static struct text text;

static void add_word(uint64_t *seed, unsigned least, unsigned most)
{
	for (unsigned len = least + random_below(seed, most - least + 1); len; len--)
		text_print(&text, "%c", 'a' + random_below(seed, 26));
}

static void make_up_rules(struct rule_loader *loader)
{
	static const char *const buffers[] = { "", "file.data; ", "http.uri; " };
	uint64_t seed = 1;
	for (unsigned sid = 1; sid <= MADE_UP_RULES; sid++) {
		text_clear(&text);
		text_print(&text, "%s tcp any any -> any any (%scontent:\"", sid % 2 ? "drop" : "alert",
			   buffers[sid % COUNT_OF(buffers)]);
		add_word(&seed, 8, 20);
		text_print(&text, "\"; content:\"");
		add_word(&seed, 1, 6);
		text_print(&text, "\"; distance:0; pcre:\"/^[^<]*[0-9]{4}/R\"; sid:%u;)", sid);
		rule_loader_text(loader, "made-up.rules", text_span(&text));
	}
}

static void make_up_visits(struct reel *reel)
{
	uint64_t seed = 2;
	text_clear(&text);
	while (text.len < MAX_PAGE_BYTES) {
		add_word(&seed, 1, 9);
		text_add(&text, SPAN(" "));
	}
	for (uint32_t client = 0; reel->wire_bytes < HONEST_BYTES; client++) {
		struct connection visit = {
			client, { CLIENT_PORT, HTTP_PORT }, .send = reel_add, .user = reel
		};
		forge_open(&visit);
		forge_say(&visit, TO_SERVER, SPAN("GET /page HTTP/1.1\r\nHost: www.example\r\n\r\n"),
			  FORGE_MSS);
		forge_say(&visit, TO_CLIENT, SPAN("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n\r\n"),
			  FORGE_MSS);
		forge_say(&visit, TO_CLIENT, (struct span){ text.bytes, random_below(&seed, MAX_PAGE_BYTES) },
			  FORGE_MSS);
		forge_close(&visit);
	}
}

static void read_capture(const char *path, struct reel *reel)
{
	char problem[PCAP_ERRBUF_SIZE];
	struct pcap_pkthdr *header;
	const uint8_t *bytes;
	pcap_t *capture = pcap_open_offline(path, problem);
	REQUIRE(capture && pcap_datalink(capture) == DLT_EN10MB);
	while (reel->wire_bytes < HONEST_BYTES && pcap_next_ex(capture, &header, &bytes) == 1)
		reel_add(reel, gate_frame_create((struct span){ bytes, header->caplen }, LINK_ETHERNET, 0));
	pcap_close(capture);
}

static struct ruleset *load_rules(const char *path)
{
	struct error error;
	struct rule_loader *loader = rule_loader_create(NULL, NULL);
	if (path)
		REQUIRE(rule_loader_path(loader, path, &error));
	else
		make_up_rules(loader);
	rule_loader_text(loader, "bait.rules",
			 (struct span){ (const uint8_t *)worst_case_rules, strlen(worst_case_rules) });
	struct ruleset *ruleset = ruleset_compile(rule_loader_finish(loader), &settings_default, &error);
	REQUIRE(ruleset);
	return ruleset;
}

static uint64_t cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* Spreads `other`, if given, evenly through `reel`. Returns the CPU time for each wire byte of `reel`. */
static double play(struct gate *gate, const struct reel *reel, const struct reel *other)
{
	uint64_t start_ns = cpu_ns();
	for (size_t i = 0, j = 0; i < reel->count || (other && j < other->count);) {
		bool is_other = other && j < other->count && j * reel->count <= i * other->count;
		struct gate_frame *frame = is_other ? other->frames[j++] : reel->frames[i++];
		frame->references++;
		gate_send(gate, frame);
	}
	gate_drain(gate);
	return (double)(cpu_ns() - start_ns) / (double)reel->wire_bytes;
}

static double lesser(double best, double time)
{
	return best && best < time ? best : time;
}

static bool measure(const struct worst_case *worst, struct gate *gate, const struct ruleset *ruleset,
		    const struct reel *honest)
{
	struct reel small = { 0 }, large = { 0 };
	worst_case_record(worst, ruleset_rules(ruleset), honest->wire_bytes / SHARE, &small);
	worst_case_record(worst, ruleset_rules(ruleset), GROWTH * small.wire_bytes, &large);
	double alone = 0, mixed = 0, small_ns = 0, large_ns = 0, skipped = 0;
	uint64_t *uninspected = &gate->counters.value[COUNTER_uninspected];
	for (unsigned lap = 0; lap < LAPS; lap++) {
		alone = lesser(alone, play(gate, honest, NULL));
		mixed = lesser(mixed, play(gate, honest, &small));
		large_ns = lesser(large_ns, play(gate, &large, NULL));
		*uninspected = 0;
		small_ns = lesser(small_ns, play(gate, &small, NULL));
		skipped = (double)*uninspected / (double)small.count;
	}
	bool meets_goals = large_ns / small_ns <= MAX_GROWTH && alone / mixed >= MIN_KEPT;
	printf("%-26s %9.1f %7.2f %5.0f%% %10.0f%%%s\n", worst->name, small_ns, large_ns / small_ns,
	       100 * alone / mixed, 100 * skipped, meets_goals ? "" : "  MISSED");
	fflush(stdout);
	reel_fini(&small);
	reel_fini(&large);
	return meets_goals;
}

int main(int argc, char **argv)
{
	struct ruleset *ruleset = load_rules(argc > 1 && *argv[1] ? argv[1] : NULL);
	struct settings settings = settings_default;
	struct reel honest = { 0 };
	bool good = true;
	settings.effort_reserve_ms = 0;
	struct gate *gate = gate_create_live(ruleset, &settings, effort_clock_ns);
	if (argc > 2 && *argv[2])
		read_capture(argv[2], &honest);
	else
		make_up_visits(&honest);
	play(gate, &honest, NULL);
	gate->counters.value[COUNTER_uninspected] = 0;
	double honest_ns = play(gate, &honest, NULL);
	printf("%-26s %9s %7s %6s %11s\n%-26s %9.1f %25.2f%%\n", "", "ns a byte", "growth", "kept",
	       "uninspected", "honest", honest_ns,
	       100.0 * (double)gate->counters.value[COUNTER_uninspected] / (double)honest.count);
	for (size_t i = 0; i < worst_case_count; i++)
		if (argc <= 3 || strstr(worst_cases[i].name, argv[3]))
			good &= measure(&worst_cases[i], gate, ruleset, &honest);
	reel_fini(&honest);
	gate_destroy(gate);
	ruleset_destroy(ruleset);
	return !good;
}
