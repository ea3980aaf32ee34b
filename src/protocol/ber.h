/* ASN.1 elements with one-byte tags and definite lengths (X.690), as certificates, SNMP and Kerberos use. */
#pragma once

#include "protocol/value.h"

enum ber_tag {
	BER_INTEGER = 0x02,
	BER_OCTET_STRING = 0x04,
	BER_OID = 0x06,
	BER_UTF8_STRING = 0x0c,
	BER_NUMERIC_STRING = 0x12,
	BER_UTC_TIME = 0x17,
	BER_GENERALIZED_TIME = 0x18,
	BER_GENERAL_STRING = 0x1b,
	BER_BMP_STRING = 0x1e,
	BER_SEQUENCE = 0x30,
	BER_SET = 0x31,
	BER_APPLICATION = 0x60, /* plus its number; constructed */
	BER_CONTEXT = 0xa0,	/* likewise */
	BER_NUMBER_MASK = 0x1f,
};

enum { BER_LONG_FORM = 0x80 };

/* For probes: what follows the header of the first element, which need not be whole. */
static inline struct span ber_content_so_far(struct span input)
{
	const bool long_form = input.len >= 2 && input.data[1] & BER_LONG_FORM;
	return span_from(input, 2 + (long_form ? input.data[1] - BER_LONG_FORM : 0));
}

/* Takes the next element. On failure changes nothing. */
static inline bool ber_take_any(struct span *input, uint8_t *tag, struct span *content)
{
	if (input->len < 2)
		return false;
	const unsigned first = input->data[1];
	const unsigned width = first & BER_LONG_FORM ? first - BER_LONG_FORM : 1;
	struct span rest = span_from(*input, first & BER_LONG_FORM ? 2 : 1);
	if (!width || width > sizeof(size_t) || !span_take_vector(&rest, width, content))
		return false;
	*tag = input->data[0];
	*input = rest;
	return true;
}

/* The same, only if it has this tag. */
static inline bool ber_take(struct span *input, uint8_t tag, struct span *content)
{
	return input->len && input->data[0] == tag && ber_take_any(input, &tag, content);
}

static inline bool ber_take_integer(struct span *input, uint64_t *number)
{
	struct span digits;
	if (!ber_take(input, BER_INTEGER, &digits))
		return false;
	*number = 0;
	for (size_t i = 0; i < digits.len; i++)
		*number = *number << 8 | digits.data[i];
	return true;
}

/* The content of the element at the front; no data if there is none. */
static inline struct span ber_inside(struct span element)
{
	struct span content = { 0 };
	uint8_t tag;
	ber_take_any(&element, &tag, &content);
	return content;
}

/* The element that a sequence holds under this number. */
static inline struct span ber_member(struct span members, unsigned number)
{
	enum { MAX_MEMBERS = 13 };
	struct span element;
	uint8_t tag;
	for (unsigned i = 0; i < MAX_MEMBERS && ber_take_any(&members, &tag, &element); i++)
		if (tag == BER_CONTEXT + number)
			return element;
	return (struct span){ 0 };
}
