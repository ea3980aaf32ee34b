/* A port that receives from capture files, one after another, and sends to a capture file. */
#include <dirent.h>
#include <pcap/pcap.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "port/capture_file.h"
#include "port/capture_map.h"
#include "port/port.h"

struct capture {
	struct port port;
	struct rte_mempool *pool;
	char **paths;
	size_t path_count, next_path;
	bool is_pipe, failed;
	struct capture_file *file;
	struct capture_map *map;
	struct captured next;
	bool has_next; /* it was read, but the pool was empty */

	const char *out_path;
	FILE *out;
	pcap_dumper_t *dumper; /* made at the first frame, whose link type the file takes */
	unsigned out_format;
	bool warned_of_format;
	uint8_t scratch[MAX_FRAME_BYTES];
};

static struct capture *capture_of(struct port *port)
{
	return CONTAINER_OF(port, struct capture, port);
}

/* Goes on to the next file that can be read, if there is one. */
static void change_file(struct capture *capture)
{
	capture_file_close(capture->file);
	capture->file = NULL;
	while (!capture->file && capture->next_path < capture->path_count) {
		struct error error;
		capture->file = capture_file_open(capture->paths[capture->next_path++], &error);
		if (!capture->file) {
			log_line("%s", error.text);
			capture->failed = true;
		}
	}
}

static bool read_next(struct capture *capture)
{
	while (capture->file && !capture_file_read(capture->file, &capture->next))
		change_file(capture);
	if (!capture->file)
		capture->port.ended = true;
	return capture->file;
}

static void note(struct rte_mbuf *frame, const struct captured *captured)
{
	struct frame_notes *notes = frame_notes(frame);
	notes->time_us = captured->time_us;
	notes->wire_len = captured->wire_len;
	notes->format = captured->format;
}

static ALWAYS_INLINE void borrow(void *frames, unsigned index, const struct captured *captured)
{
	struct rte_mbuf *frame = ((struct rte_mbuf **)frames)[index];
	frame_borrow(frame, captured->bytes);
	note(frame, captured);
}

/* The short way, for as long as the file is read from its map. */
static unsigned receive_mapped(struct capture *capture, struct rte_mbuf **frames, unsigned most)
{
	if (!capture->map || !capture->file || capture->has_next ||
	    rte_mempool_get_bulk(capture->pool, (void **)frames, most))
		return 0;
	unsigned count = capture_file_read_mapped(capture->file, most, borrow, (void *)frames);
	rte_mempool_put_bulk(capture->pool, (void **)frames + count, most - count);
	return count;
}

static unsigned receive(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned most)
{
	struct capture *capture = capture_of(port);
	if (capture->is_pipe)
		most = 1; /* waiting for a whole burst would hold back the alerts of a slow pipe */
	unsigned count = receive_mapped(capture, frames, most);
	while (count < most && (capture->has_next || read_next(capture))) {
		struct span bytes = capture->next.bytes;
		bytes.len = min_u64(bytes.len, MAX_FRAME_BYTES);
		struct rte_mbuf *frame = frame_create(capture->pool, bytes);
		capture->has_next = !frame;
		if (!frame)
			break;
		note(frames[count++] = frame, &capture->next);
	}
	return count;
}

static void begin_output(struct capture *capture, unsigned format)
{
	pcap_t *model = pcap_open_dead(link_formats[format].pcap_type, MAX_FRAME_BYTES);
	capture->dumper = pcap_dump_fopen(model, capture->out);
	capture->out_format = format;
	pcap_close(model);
}

static void write_frame(struct capture *capture, struct rte_mbuf *frame)
{
	const struct frame_notes *notes = frame_notes(frame);
	if (!capture->dumper)
		begin_output(capture, notes->format);
	if (notes->format != capture->out_format) {
		if (!capture->warned_of_format)
			log_line("%s can hold one link type only; packets of others are left out",
				 capture->out_path);
		capture->warned_of_format = true;
		return;
	}
	struct pcap_pkthdr header = {
		.ts = { (time_t)(notes->time_us / US_PER_S), (suseconds_t)(notes->time_us % US_PER_S) },
		.caplen = frame->pkt_len,
		.len = notes->wire_len,
	};
	pcap_dump((u_char *)capture->dumper, &header, frame_bytes(frame, capture->scratch));
}

static unsigned send_frames(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		write_frame(capture_of(port), frames[i]);
		frame_free(frames[i]);
	}
	return count;
}

static void end_output(struct capture *capture)
{
	if (!capture->dumper)
		begin_output(capture, FORMAT_ETHERNET);
	if (pcap_dump_flush(capture->dumper) != 0 || ferror(capture->out)) {
		log_line("cannot write all of %s", capture->out_path);
		capture->failed = true;
	}
	pcap_dump_close(capture->dumper);
}

static bool close_port(struct port *port)
{
	struct capture *capture = capture_of(port);
	if (capture->out)
		end_output(capture);
	capture_file_close(capture->file);
	capture_map_close(capture->map);
	for (size_t i = 0; i < capture->path_count; i++)
		free(capture->paths[i]);
	free(capture->paths);
	bool failed = capture->failed;
	free(capture);
	return !failed;
}

/* The folder's files, with numbers in their names taken as numbers: dump9 comes before dump10. */
static bool add_folder(struct capture *capture, const char *folder, struct error *error)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, NULL, versionsort);
	if (count < 0)
		return error_set(error, "cannot read %s: %m", folder);
	for (int i = 0; i < count; i++) {
		char path[PATH_MAX];
		struct stat status;
		snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
		if (entries[i]->d_name[0] != '.' && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
			*APPEND(capture->paths, capture->path_count) = heap_string(path);
			capture->port.size += (uint64_t)status.st_size;
		}
		free(entries[i]);
	}
	free(entries);
	change_file(capture);
	return capture->file || error_set(error, "%s holds no captures", folder);
}

static bool open_input(struct capture *capture, const char *path, struct error *error)
{
	struct stat status;
	if (strcmp(path, "-") ? stat(path, &status) : fstat(STDIN_FILENO, &status))
		return error_set(error, "cannot read %s: %m", path);
	if (S_ISDIR(status.st_mode))
		return add_folder(capture, path, error);
	capture->is_pipe = !S_ISREG(status.st_mode);
	capture->port.size = (uint64_t)status.st_size;
	*APPEND(capture->paths, capture->path_count) = heap_string(path);
	capture->file = capture_file_open(capture->paths[capture->next_path++], error);
	return capture->file;
}

static bool same_file(const char *a, const char *b)
{
	struct stat first, second;
	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static bool open_output(struct capture *capture, const char *path, struct error *error)
{
	for (size_t i = 0; i < capture->path_count; i++)
		if (same_file(capture->paths[i], path))
			return error_set(error, "-w %s would overwrite a capture that is to be read", path);
	capture->out_path = path;
	capture->out = fopen(path, "wbe");
	capture->port.tx_queues = 1;
	return capture->out || error_set(error, "cannot write %s: %m", path);
}

struct port *capture_open(const char *path, const char *out_path, struct rte_mempool *pool,
			  struct error *error)
{
	static const struct port_ops ops = { .receive = receive, .send = send_frames, .close = close_port };
	struct capture *capture = heap_zalloc(1, sizeof *capture);
	capture->port = (struct port){
		.ops = &ops, .driver = "capture", .rx_queues = 1, .descriptor = -1, .is_capture = true
	};
	capture->pool = pool;
	if (!open_input(capture, path, error) || (out_path && !open_output(capture, out_path, error))) {
		close_port(&capture->port);
		return NULL;
	}
	/* A map forgets changes to pages far behind, and a written capture must not. */
	if (capture->path_count == 1 && !out_path)
		capture->map = capture_file_map(capture->file);
	capture->port.is_mapped = capture->map;
	return &capture->port;
}
