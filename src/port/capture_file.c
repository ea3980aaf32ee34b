#include "port/capture_file.h"

#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "port/capture_map.h"
#include "port/pcapng.h"

/* Large enough to make system calls rare, small enough to stay in the L2 cache. */
enum { READ_BUFFER_BYTES = 64 * KIB };

struct capture_file {
	const char *path;
	pcap_t *pcap;
	struct pcapng *pcapng;	 /* NULL for a classic file */
	struct capture_map *map; /* while it is being read from */
	int format;		 /* of a classic file */
	uint64_t frames, foreign_frames;
	char buffer[READ_BUFFER_BYTES];
};

static FILE *open_stream(struct capture_file *file)
{
	FILE *stream = strcmp(file->path, "-") ? fopen(file->path, "rbe") : fdopen(dup(STDIN_FILENO), "rb");
	if (!stream)
		return NULL;
	setvbuf(stream, file->buffer, _IOFBF, sizeof file->buffer);
	if (ungetc(getc(stream), stream) == PCAPNG_FIRST_BYTE)
		stream = pcapng_open(stream, &file->pcapng);
	if (stream)
		__fsetlocking(stream, FSETLOCKING_BYCALLER);
	return stream;
}

static bool start(struct capture_file *file, struct error *error)
{
	FILE *stream = open_stream(file);
	if (!stream)
		return error_set(error, "cannot read %s: %m", file->path);
	char reason[PCAP_ERRBUF_SIZE];
	file->pcap = pcap_fopen_offline(stream, reason);
	if (!file->pcap) {
		fclose(stream);
		return error_set(error, "%s is not a pcap or pcapng capture: %s", file->path, reason);
	}
	int type = pcap_datalink(file->pcap);
	file->format = link_format_find((unsigned)type);
	return file->format >= 0 || error_set(error, "%s: weir cannot decode its link type, %s", file->path,
					      pcap_datalink_val_to_description_or_dlt(type));
}

struct capture_file *capture_file_open(const char *path, struct error *error)
{
	struct capture_file *file = heap_zalloc(1, sizeof *file);
	file->path = path;
	if (!start(file, error)) {
		capture_file_close(file);
		return NULL;
	}
	return file;
}

struct capture_map *capture_file_map(struct capture_file *file)
{
	if (!file->pcapng)
		file->map = capture_map_open(pcap_file(file->pcap), (uint32_t)pcap_snapshot(file->pcap));
	return file->map;
}

ALWAYS_INLINE unsigned capture_file_read_mapped(struct capture_file *file, unsigned most, captured_fn *take,
						void *user)
{
	unsigned count = file->map ? capture_map_read(file->map, (uint8_t)file->format, most, take, user) : 0;
	file->frames += count;
	if (count < most)
		file->map = NULL;
	return count;
}

static void take_one(void *user, unsigned index, const struct captured *frame)
{
	*(struct captured *)user = *frame;
}

bool capture_file_read(struct capture_file *file, struct captured *frame)
{
	if (capture_file_read_mapped(file, 1, take_one, frame))
		return true;
	struct pcap_pkthdr *header;
	const uint8_t *bytes;
	int result;
	while ((result = pcap_next_ex(file->pcap, &header, &bytes)) == 1) {
		file->frames++;
		int format = file->pcapng ? link_format_find(pcapng_link_type(file->pcapng)) : file->format;
		if (UNLIKELY(format < 0)) {
			file->foreign_frames++;
			continue;
		}
		*frame = (struct captured){
			.bytes = { bytes, header->caplen },
			.time_us = (uint64_t)header->ts.tv_sec * US_PER_S + (uint64_t)header->ts.tv_usec,
			.wire_len = header->len,
			.format = (uint8_t)format,
		};
		return true;
	}
	if (result == PCAP_ERROR)
		log_line("%s is cut off or damaged after %" PRIu64 " packets, which were inspected: %s",
			 file->path, file->frames, pcap_geterr(file->pcap));
	return false;
}

void capture_file_close(struct capture_file *file)
{
	if (!file)
		return;
	if (file->foreign_frames)
		log_line("%s: skipped %" PRIu64 " packets of link types that weir cannot decode", file->path,
			 file->foreign_frames);
	if (file->pcap)
		pcap_close(file->pcap);
	free(file);
}
