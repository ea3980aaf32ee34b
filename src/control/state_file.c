#include "control/state_file.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <isa-l/crc.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "base/syntax.h"
#include "control/allowed.h"

enum { AT_VERSION = 8, AT_CHECKSUM = 12, AT_TIME = 16, HEADER_BYTES = 24 };
enum { US_PER_SECOND = 1000000 };
enum { FILE_MODE = 0600 }; /* it holds payload */

static const char magic[AT_VERSION] = "weirstat";

char *state_describe_ports(const struct options *options)
{
	char *text;
	size_t len;
	FILE *out = heap_stream(&text, &len);
	fputs(options->is_inline ? "inline" : "passive", out);
	for (size_t i = 0; i < options->port_count; i++)
		fprintf(out, " %s", options->ports[i]);
	if (options->reads_queues)
		fprintf(out, " %s", options->config.settings.nfq_queues);
	fclose(out);
	return text;
}

static uint32_t checksum(uint32_t sum, struct span bytes)
{
	while (bytes.len) {
		const size_t len = min_u64(bytes.len, INT_MAX);
		sum = crc32_iscsi((uint8_t *)span_take(&bytes, len), (int)len, sum);
	}
	return sum;
}

static bool append(int descriptor, struct span bytes, uint32_t *sum)
{
	*sum = checksum(*sum, bytes);
	for (ssize_t len; bytes.len; span_take(&bytes, (size_t)len))
		if ((len = write(descriptor, bytes.data, bytes.len)) <= 0)
			return false;
	return true;
}

static bool write_header(int descriptor, uint32_t sum)
{
	const uint32_t words[] = { htole32(SAVED_VERSION), htole32(sum) };
	const uint64_t time_us = htole64(port_clock_us());
	uint8_t header[HEADER_BYTES];
	memcpy(mempcpy(mempcpy(header, magic, sizeof magic), words, sizeof words), &time_us, sizeof time_us);
	return pwrite(descriptor, header, sizeof header, 0) == sizeof header;
}

bool state_write(const struct run *run, int descriptor, struct error *error)
{
	struct saver common = { 0 };
	char *ports = state_describe_ports(run->options);
	save_begin(&common, SAVED_PORTS);
	save_bytes(&common, span_of(ports));
	save_end(&common);
	allowed_save(run, &common);
	team_save_shared(run->workers, &common);
	uint32_t sum = UINT32_MAX;
	bool good = lseek(descriptor, HEADER_BYTES, SEEK_SET) >= 0 &&
		    append(descriptor, (struct span){ common.bytes, common.len }, &sum);
	for (unsigned i = 0; good && i < team_size(run->team.settings); i++)
		good = append(descriptor, team_saved(run->workers, i), &sum);
	good = (good && write_header(descriptor, sum)) || error_set(error, "%m");
	free(common.bytes);
	free(ports);
	return good;
}

static bool is_for_these_ports(const struct run *run, struct span records)
{
	uint64_t kind;
	struct span fields;
	char *ports = state_describe_ports(run->options);
	bool is_same = saved_record(&records, &kind, &fields) && kind == SAVED_PORTS &&
		       span_equal(saved_bytes(&fields), span_of(ports));
	free(ports);
	return is_same;
}

static bool check(const struct run *run, struct span file, struct error *error)
{
	const struct span records = run->state;
	const int64_t age_s = (int64_t)(port_clock_us() - load_le64(file.data + AT_TIME)) / US_PER_SECOND;
	if (memcmp(file.data, magic, sizeof magic) != 0)
		return error_set(error, "it is not weir's saved state");
	if (load_le32(file.data + AT_VERSION) != SAVED_VERSION)
		return error_set(error, "it has version %u, and this weir reads version %d",
				 load_le32(file.data + AT_VERSION), SAVED_VERSION);
	if (checksum(UINT32_MAX, records) != load_le32(file.data + AT_CHECKSUM))
		return error_set(error, "it is damaged");
	if (age_s < 0)
		return error_set(error, "its time lies in the future");
	if ((uint64_t)age_s > run->team.settings->state_max_age_s)
		return error_set(error, "it is %" PRId64 " seconds old, which is past state.max-age", age_s);
	return is_for_these_ports(run, records) || error_set(error, "it was saved with other ports");
}

bool state_read(struct run *run, int descriptor, struct error *error)
{
	struct stat status;
	if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size < HEADER_BYTES)
		return error_set(error, "it is not weir's saved state");
	const struct span file = { mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0),
				   (size_t)status.st_size };
	if (file.data == MAP_FAILED)
		return error_set(error, "%m");
	run->state = (struct span){ file.data + HEADER_BYTES, file.len - HEADER_BYTES };
	if (check(run, file, error))
		return true;
	state_release(run);
	return false;
}

void state_release(struct run *run)
{
	if (run->state.data)
		munmap((void *)(run->state.data - HEADER_BYTES), run->state.len + HEADER_BYTES);
	run->state = (struct span){ 0 };
}

bool state_file_is_used(const struct run *run)
{
	const struct settings *settings = run->team.settings;
	return *settings->state_file && (run->options->port_count || settings->state_captures);
}

void state_file_write(const struct run *run)
{
	if (!state_file_is_used(run))
		return;
	char path[PATH_MAX], draft[PATH_MAX];
	settings_log_path(run->team.settings, run->team.settings->state_file, "", path);
	settings_log_path(run->team.settings, run->team.settings->state_file, ".new", draft);
	struct error error;
	unlink(draft);
	int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
	bool good = file >= 0 ? state_write(run, file, &error) : error_set(&error, "%m");
	if (file >= 0)
		close(file);
	if (good && rename(draft, path) == 0)
		return;
	log_line("state.file: cannot write %s: %s; the next start will know no flows", path,
		 good ? strerror(errno) : error.text);
	unlink(draft);
}

void state_file_read(struct run *run)
{
	if (!state_file_is_used(run))
		return;
	char path[PATH_MAX];
	settings_log_path(run->team.settings, run->team.settings->state_file, "", path);
	struct error error;
	int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (file < 0 && errno == ENOENT)
		return;
	/* After a crash, the flows that it holds would be long out of date. */
	if (file >= 0 ? state_read(run, file, &error) : error_set(&error, "%m"))
		unlink(path);
	else
		log_line("state.file: ignoring %s: %s", path, error.text);
	if (file >= 0)
		close(file);
}
