/* Works out which instruction a sample belongs to, and the address that it accessed. */
#ifndef RESOLVE_ADDRESSES_H
#define RESOLVE_ADDRESSES_H

#include "resolve/places.h"
#include "resolve/resolved_sample.h"

struct addresses {
    struct places *places;
    bool unnamed; /* places get no names */
    enum sample_landing landing;
};

struct access decode_access(const struct addresses *addresses, const struct accessor *accessor,
                            const struct stallmap_sample *taken);
/* These complete the accessor and the sample's entry from its access: with an address from the registers, or
 * from the sampler. */
void locate_by_registers(const struct addresses *addresses, struct accessor *accessor,
                         const struct stallmap_sample *taken, struct resolved_sample *sample);
void locate_by_hardware(const struct addresses *addresses, struct accessor *accessor,
                        const struct stallmap_sample *taken, struct resolved_sample *sample);
void find_place(const struct addresses *addresses, const struct accessor *accessor, uint64_t address,
                struct place *place);

#endif
