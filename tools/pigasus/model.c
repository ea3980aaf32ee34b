/*
 * pigasus-model: the Pigasus card as a process, with files for its registers and rings. Its link is idle
 * until a line of standard input names a capture. Its tables hold each rule's rarest literal, in weir's
 * filter; as on the card, a rule without one picks nothing, and nothing goes by ports or protocol fields.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "mspm/mspm.h"
#include "port/capture_file.h"
#include "rules/load.h"
#include "writer.h"

enum { ARGUMENTS = 5, EXIT_USAGE = 2, DECIMAL = 10, MIN_FLITS = 64, MAX_FLITS = 262143 };
enum { NAP_US = 200, BATCH_RECORDS = 4, MAX_IDS = 4 * IDS_A_LINE, PLAIN_IPV4_HEADERS_AT = 14 };

struct model {
	const char *folder;
	unsigned long flits, ring_count;
	struct pigasus_registers *registers;
	struct pigasus_ring rings[MAX_PIGASUS_RINGS];
	struct pool pool;
	struct mspm *filter; /* pattern n is rule id n + 1 */
	struct hits hits;
	struct counters counters;
	unsigned long picked;
};

static void report(void *user, const char *text)
{
	log_line("%s", text);
}

static struct pattern rarest_pattern(const struct rule *rule)
{
	struct pattern best = { .nocase = true };
	float best_bits = 0;
	for (size_t i = 0; i < rule->literal_count; i++) {
		struct span whole = { rule->literals[i].bytes, rule->literals[i].len };
		size_t len = min_u64(whole.len, MAX_PATTERN);
		struct span piece = { whole.data + rarity_best_piece(whole, len), len };
		if (rarity_bits(piece) > best_bits) {
			best_bits = rarity_bits(piece);
			best.len = (uint8_t)len;
			memcpy(best.bytes, piece.data, len);
		}
	}
	return best;
}

/* Also writes the list that says which sid each id stands for. */
static bool build_tables(struct model *model, const struct rule_list *list, struct error *error)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/rule_list", model->folder);
	FILE *sids = fopen(path, "we");
	if (!sids)
		return error_set(error, "cannot write %s: %m", path);
	struct pattern *patterns = heap_zalloc(MAX_PIGASUS_RULE_ID, sizeof *patterns);
	size_t count = 0;
	for (size_t i = 0; i < list->count && count < MAX_PIGASUS_RULE_ID; i++) {
		patterns[count] = rarest_pattern(&list->rules[i]);
		if (patterns[count].len) {
			fprintf(sids, "%u\n", list->rules[i].sid);
			count++;
		}
	}
	printf("tables: %zu of %zu rules\n", count, list->count);
	if (fclose(sids) != 0 || !count)
		error_set(error, "no rule with a literal could be entered in %s", path);
	else if ((model->filter = mspm_compile(&model->pool, patterns, count, MSPM_FASTEST, error)))
		hits_fit(&model->hits, model->filter);
	free(patterns);
	return model->filter;
}

static bool load_tables(struct model *model, const char *path, struct error *error)
{
	struct rule_loader *loader = rule_loader_create(report, NULL);
	bool is_read = rule_loader_path(loader, path, error);
	struct rule_list *list = rule_loader_finish(loader);
	bool good = is_read && build_tables(model, list, error);
	rule_list_destroy(list);
	return good;
}

static void *map_file(const char *path, size_t len, bool is_own, struct error *error)
{
	int descriptor = open(path, O_RDWR | O_CLOEXEC | (is_own ? O_CREAT | O_TRUNC : 0), S_IRUSR | S_IWUSR);
	void *memory = MAP_FAILED;
	if (descriptor >= 0 && (!is_own || ftruncate(descriptor, (off_t)len) == 0) &&
	    lseek(descriptor, 0, SEEK_END) == (off_t)len)
		memory = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
	if (descriptor >= 0)
		close(descriptor);
	if (memory != MAP_FAILED)
		return memory;
	error_set(error, "cannot map %zu bytes of %s; is weir attached, with the same ring size?", len, path);
	return NULL;
}

/* The host brings new memory each time that it attaches. */
static bool map_rings(struct model *model, struct error *error)
{
	for (unsigned i = 0; i < model->ring_count; i++) {
		char path[PATH_MAX];
		snprintf(path, sizeof path, PIGASUS_MODEL_RING, model->folder, i);
		size_t len = pigasus_memory_bytes((uint32_t)model->flits);
		if (model->rings[i].memory)
			munmap(model->rings[i].memory, len);
		model->rings[i] =
			(struct pigasus_ring){ &model->registers[i], map_file(path, len, false, error),
					       (uint32_t)model->flits };
		if (!model->rings[i].memory)
			return false;
	}
	return true;
}

static size_t pick(struct model *model, struct span frame, uint16_t ids[MAX_IDS])
{
	struct packet packet = { .data = (uint8_t *)frame.data, .len = (uint32_t)frame.len };
	decode_packet(&(struct decoder){ &settings_default, &model->counters }, &packet);
	if (frame.len > MAX_PIGASUS_FRAME || packet.ip_version != 4 || packet.l3 != PLAIN_IPV4_HEADERS_AT)
		return 0;
	mspm_scan(model->filter, packet_payload(&packet), &model->hits);
	size_t count = min_u64(model->hits.count, MAX_IDS);
	for (size_t i = 0; i < count; i++)
		ids[i] = (uint16_t)(model->hits.items[i].pattern + 1);
	return count;
}

/* Batches go to the rings in turn, and a full ring stalls them all. */
static void hand_over(struct model *model, struct span frame, const uint16_t *ids, size_t id_count)
{
	struct pigasus_header header = writer_header(frame, id_count);
	header.id = (uint8_t)model->picked;
	const struct pigasus_ring *ring = &model->rings[model->picked++ / BATCH_RECORDS % model->ring_count];
	while (!writer_put(ring, &header, frame, ids, id_count))
		usleep(NAP_US);
}

/* Returns once the host has read everything. */
static bool play(struct model *model, const char *path, struct error *error)
{
	struct capture_file *file = map_rings(model, error) ? capture_file_open(path, error) : NULL;
	if (!file)
		return false;
	unsigned long frames = 0, picked_before = model->picked;
	for (struct captured frame; capture_file_read(file, &frame); frames++) {
		uint16_t ids[MAX_IDS];
		size_t id_count = frame.format == FORMAT_ETHERNET ? pick(model, frame.bytes, ids) : 0;
		if (id_count)
			hand_over(model, frame.bytes, ids, id_count);
	}
	capture_file_close(file);
	for (unsigned i = 0; i < model->ring_count; i++)
		while (__atomic_load_n(&model->registers[i].head, __ATOMIC_ACQUIRE) !=
		       model->registers[i].tail)
			usleep(NAP_US);
	printf("played: %lu frames, %lu suspicious\n", frames, model->picked - picked_before);
	return true;
}

static bool serve(struct model *model, const char *rules, struct error *error)
{
	char line[PATH_MAX];
	snprintf(line, sizeof line, PIGASUS_MODEL_REGISTERS, model->folder);
	model->registers = map_file(line, PIGASUS_REGISTER_BYTES, true, error);
	bool good = model->registers && load_tables(model, rules, error);
	while (good && fgets(line, sizeof line, stdin)) {
		line[strcspn(line, "\r\n")] = '\0';
		good = !*line || play(model, line, error);
	}
	hits_fini(&model->hits);
	pool_free(&model->pool);
	return good;
}

static bool parse_number(const char *text, unsigned long least, unsigned long most, unsigned long *number)
{
	char *end;
	*number = strtoul(text, &end, DECIMAL);
	return !*end && *number >= least && *number <= most;
}

int main(int argc, char **argv)
{
	struct model model = { .folder = argv[1] };
	if (argc != ARGUMENTS || !parse_number(argv[3], 1, MAX_PIGASUS_RINGS, &model.ring_count) ||
	    !parse_number(argv[4], MIN_FLITS, MAX_FLITS, &model.flits)) {
		fputs("Usage: pigasus-model FOLDER RULES RINGS FLITS\n"
		      "Models a card with 1 to 16 rings of 64 to 262143 flits. Start weir with\n"
		      "-i pigasus --set offload.pigasus.model=FOLDER, then type the path of a capture.\n",
		      stderr);
		return EXIT_USAGE;
	}
	setlinebuf(stdout);
	struct error error;
	if (serve(&model, argv[2], &error))
		return EXIT_SUCCESS;
	log_line("%s", error.text);
	return EXIT_FAILURE;
}
