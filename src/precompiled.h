/* DPDK's headers include this, which takes longer to parse than all the rest. So the build does it once. */
#include <x86intrin.h>
