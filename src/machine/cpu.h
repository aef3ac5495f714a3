/* Which CPU a machine has. */
#ifndef MACHINE_CPU_H
#define MACHINE_CPU_H

#include <stallmap/machine.h>

enum cpu_vendor { VENDOR_OTHER, VENDOR_INTEL, VENDOR_AMD, VENDOR_ARM, VENDOR_POWER };

struct cpu_identity {
    enum cpu_vendor vendor;
    unsigned family, model, stepping; /* x86; on POWER, `model` is the upper half of the PVR */
    uint64_t midr;                    /* Arm */
    char id[48]; /* "GenuineIntel-6-55-4", an MIDR "0x00000000410fd0c0" or a PVR "0x004e1202" */
};

/* An unrecognised CPU is VENDOR_OTHER with the id "unknown". */
struct cpu_identity cpu_identify(const struct stallmap_machine *machine);
/* Reads an id in any letter case. The stepping may be left out. */
int cpu_identity_parse(const char *id, struct cpu_identity *identity, struct stallmap_error *error);

#endif
