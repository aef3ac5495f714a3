#include "machine/cpu.h"

#include "base/error.h"
#include "machine/files.h"

#include <ctype.h>
#include <inttypes.h>

static const struct {
    const char *name;
    enum cpu_vendor vendor;
} x86_vendors[] = {
    {"GenuineIntel", VENDOR_INTEL}, {"AuthenticAMD", VENDOR_AMD},   {"HygonGenuine", VENDOR_OTHER},
    {"CentaurHauls", VENDOR_OTHER}, {"GenuineTMx86", VENDOR_OTHER},
};

static const struct cpu_identity unknown_cpu = {.vendor = VENDOR_OTHER, .id = "unknown"};

static struct cpu_identity arm_identity(uint64_t midr)
{
    struct cpu_identity identity = {.vendor = VENDOR_ARM, .midr = midr};
    snprintf(identity.id, sizeof identity.id, "0x%016" PRIx64, midr);
    return identity;
}

static struct cpu_identity power_identity(uint32_t pvr)
{
    struct cpu_identity identity = {.vendor = VENDOR_POWER, .model = pvr >> 16};
    snprintf(identity.id, sizeof identity.id, "0x%08" PRIx32, pvr);
    return identity;
}

/* `name` need not end after the vendor. A negative stepping is left out of the id. */
static struct cpu_identity x86_identity(const char *name, long family, long model, long stepping)
{
    for (size_t i = 0; i < COUNT_OF(x86_vendors); i++) {
        if (strncasecmp(name, x86_vendors[i].name, strlen(x86_vendors[i].name)) != 0)
            continue;
        struct cpu_identity identity = {.vendor = x86_vendors[i].vendor,
                                        .family = (unsigned)family,
                                        .model = (unsigned)model,
                                        .stepping = (unsigned)MAX(stepping, 0)};
        snprintf(identity.id, sizeof identity.id, stepping < 0 ? "%s-%u-%X" : "%s-%u-%X-%X",
                 x86_vendors[i].name, identity.family, identity.model, identity.stepping);
        return identity;
    }
    return unknown_cpu;
}

/* The value on the first line that reads "key : value". */
static const char *cpuinfo_value(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!starts_with(line, key))
            continue;
        const char *colon = line + strlen(key) + strspn(line + strlen(key), " \t");
        if (*colon == ':')
            return colon + 1 + strspn(colon + 1, " \t");
    }
    return NULL;
}

static long cpuinfo_number(const char *text, const char *key)
{
    const char *value = cpuinfo_value(text, key);
    return value && isdigit((unsigned char)*value) ? strtol(value, NULL, 0) : -1;
}

struct cpu_identity cpu_identify(const struct stallmap_machine *machine)
{
    /* The kernel writes this file a CPU at a time, so a short read stays cheap on a large machine. */
    char text[1024];
    AUTO_CLOSE int fd = machine_open_file(machine, "/proc/cpuinfo");
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    text[MAX(length, 0)] = '\0';

    const char *vendor = cpuinfo_value(text, "vendor_id");
    long family = cpuinfo_number(text, "cpu family"), model = cpuinfo_number(text, "model");
    if (vendor && family >= 0 && model >= 0)
        return x86_identity(vendor, family, model, cpuinfo_number(text, "stepping"));

    const char *pvr = strstr(text, "(pvr ");
    if (pvr) {
        char *low;
        unsigned long high = strtoul(pvr + strlen("(pvr "), &low, 16);
        return power_identity((uint32_t)(high << 16 | strtoul(low, NULL, 16)));
    }

    int64_t midr =
        machine_read_number(machine, 0, "/sys/devices/system/cpu/cpu%ld/regs/identification/midr_el1",
                            MAX(cpuinfo_number(text, "processor"), 0));
    if (midr)
        return arm_identity((uint64_t)midr);
    long implementer = cpuinfo_number(text, "CPU implementer"), part = cpuinfo_number(text, "CPU part");
    long variant = cpuinfo_number(text, "CPU variant"), revision = cpuinfo_number(text, "CPU revision");
    if (implementer < 0 || part < 0 || variant < 0 || revision < 0)
        return unknown_cpu;
    return arm_identity((uint64_t)((implementer & 0xff) << 24 | (variant & 0xf) << 20 | 0xf << 16 |
                                   (part & 0xfff) << 4 | (revision & 0xf)));
}

/* Reads "-NUMBER" and steps over it; -1 if that is not what follows. */
static long id_part(const char **text, int base)
{
    if (**text != '-' || !isxdigit((unsigned char)(*text)[1]))
        return -1;
    char *end;
    long number = strtol(*text + 1, &end, base);
    if (end == *text + 1 || number > 0xffff)
        return -1;
    *text = end;
    return number;
}

int cpu_identity_parse(const char *id, struct cpu_identity *identity, struct stallmap_error *error)
{
    *identity = unknown_cpu;
    const char *rest = strchr(id, '-');
    if (strncasecmp(id, "0x", 2) == 0) {
        char *end;
        uint64_t value = strtoull(id, &end, 16);
        /* The top byte of an MIDR names the implementer; in a PVR it is 0. */
        if (!*end && value > UINT16_MAX && value <= UINT32_MAX)
            *identity = value >> 24 ? arm_identity(value) : power_identity((uint32_t)value);
    } else if (rest && rest - id == (ptrdiff_t)strlen(x86_vendors[0].name)) {
        long family = id_part(&rest, 10), model = id_part(&rest, 16), stepping = id_part(&rest, 16);
        if (family >= 0 && model >= 0 && !*rest)
            *identity = x86_identity(id, family, model, stepping);
    }
    if (strcmp(identity->id, unknown_cpu.id) == 0)
        return fail(error, EINVAL,
                    "'%s' is not a CPU id: write vendor, decimal family, hex model and stepping, as in "
                    "GenuineIntel-6-55-4 or AuthenticAMD-25-11-1, or an Arm MIDR such as 0x410fd0c0",
                    id);
    return 0;
}
