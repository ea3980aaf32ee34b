/* One message of EtherNet/IP's encapsulation (CIP volume 2, chapter 2), as enip.c has read it. */
#pragma once

#include "protocol/enip/cip.h"

enum enip_command {
	LIST_SERVICES = 0x04,
	LIST_IDENTITY = 0x63,
	LIST_INTERFACES = 0x64,
	REGISTER_SESSION = 0x65,
	UNREGISTER_SESSION = 0x66,
	SEND_RR_DATA = 0x6f,
	SEND_UNIT_DATA = 0x70,
};

/* Places in a registration and in the items that name a device or a service. Each begins with a version. */
enum {
	REGISTRATION_AT_OPTIONS = 2,
	REGISTRATION_LEN = 4,
	SERVICE_AT_CAPABILITIES = 2,
	SERVICE_AT_NAME = 4,
	IDENTITY_AT_VENDOR = 18,
	IDENTITY_AT_DEVICE_TYPE = 20,
	IDENTITY_AT_PRODUCT_CODE = 22,
	IDENTITY_AT_REVISION = 24,
	IDENTITY_AT_STATUS = 26,
	IDENTITY_AT_SERIAL = 28,
	IDENTITY_AT_NAME = 32,
};

struct enip_message {
	struct message message;
	uint16_t command;
	uint32_t status;
	/* Each has its fixed part whole, or is NULL. */
	const uint8_t *registration, *service, *identity;
	struct span service_name, product_name;
	const uint8_t *device_state;
	const struct exchange *transaction;
	struct cip_calls *calls;
};
