/* Runs the target that $WEIR_FUZZ names: under libFuzzer, or else once on each file given. */
#include "base/heap.h"
#include "fuzz/targets.h"

static const struct {
	const char *name;
	void (*run)(struct span input);
} targets[] = {
	{ "packets", fuzz_packets },
	{ "conversation", fuzz_conversation },
	{ "rules", fuzz_rules },
	{ "config", fuzz_config },
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*run)(struct span input);
	for (size_t i = 0; !run && i < COUNT_OF(targets); i++) {
		const char *name = getenv("WEIR_FUZZ");
		if (name && !strcmp(name, targets[i].name))
			run = targets[i].run;
	}
	REQUIRE(run);
	if (size)
		run((struct span){ data, size });
	return 0;
}

#ifndef WITH_LIBFUZZER
int main(int argc, char **argv)
{
	static uint8_t bytes[MIB];
	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "rbe");
		REQUIRE(file);
		size_t len = fread(bytes, 1, sizeof bytes, file);
		fclose(file);
		uint8_t *exact = heap_copy(bytes, len);
		LLVMFuzzerTestOneInput(exact, len);
		free(exact);
	}
	printf("%d inputs replayed\n", argc - 1);
	return 0;
}
#endif
