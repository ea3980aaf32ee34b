/* The few parts of an X.509 certificate (RFC 5280, 4.1) that rules ask for, in Suricata's text forms. */
#pragma once

#include "protocol/value.h"

/* The contents of these DER elements. */
struct certificate {
	struct span serial, issuer, validity, subject;
};

struct validity {
	int64_t not_before, not_after; /* seconds since 1970 */
};

bool certificate_read(struct span der, struct certificate *certificate);
bool certificate_validity(const struct certificate *certificate, struct validity *validity);
/* An issuer or subject, as "C=FR, O=Example, CN=example.org". */
bool certificate_give_name(struct parse *parse, struct span name, struct span *value);
/* The SHA-1 of the whole certificate, as "90:86:a4:...". */
bool certificate_give_fingerprint(struct parse *parse, struct span der, struct span *value);

/* Seconds since 1970 of year, month, day, hour, minute and second, in UTC. Unlike timegm(), takes no lock. */
enum { DATE_PARTS = 6 };
int64_t date_seconds(const unsigned part[DATE_PARTS]);
