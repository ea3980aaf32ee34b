/* The few parts of an X.509 certificate (RFC 5280, 4.1) that rules ask for, in Suricata's text forms. */
#pragma once

#include "protocol/value.h"

/* The contents of these DER elements. */
struct certificate {
	struct span serial, issuer, validity, subject;
	struct span rest; /* the elements after the subject */
};

/* In a chain, each certificate follows its length. */
enum { CERTIFICATE_PREFIX_LEN = 3 };
enum { CERTIFICATE_EXTENSIONS_TAG = 0xa3, CERTIFICATE_FINGERPRINT_LEN = 59, MAX_ALT_ADDRESS = 46 };

struct validity {
	int64_t not_before, not_after; /* seconds since 1970 */
};

bool certificate_read(struct span der, struct certificate *certificate);
bool certificate_validity(const struct certificate *certificate, struct validity *validity);
/* An issuer or subject, as "C=FR, O=Example, CN=example.org". */
size_t certificate_name_room(struct span name);
uint8_t *certificate_put_name(uint8_t *out, struct span name);
/* The SHA-1 of the whole certificate, as "90:86:a4:...". */
void certificate_put_fingerprint(uint8_t out[CERTIFICATE_FINGERPRINT_LEN], struct span der);
/* Its subject's alternative names, for the next function; empty if it has none. */
struct span certificate_alt_names(const struct certificate *certificate);
/* Takes the next that is a host name, mail address, URI or IP address. The last is written out in `room`. */
bool certificate_next_alt_name(struct span *names, uint8_t room[MAX_ALT_ADDRESS], struct span *name);

/* Seconds since 1970 of year, month, day, hour, minute and second, in UTC. Unlike timegm(), takes no lock. */
enum { DATE_PARTS = 6 };
int64_t date_seconds(const unsigned part[DATE_PARTS]);
