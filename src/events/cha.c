/* Names for the events of the mesh that need no catalogue. Most add up several of Intel's unit masks. */
#include "events/cha.h"

#include "events/platform.h"

#include <inttypes.h>

enum { COUNTERS = 4, LLC_LOOKUP = 0x34, TOR_INSERTS = 0x35, TOR_OCCUPANCY = 0x36 };
#define STATE_BITS (UINT64_C(0x3ff) << 17)
#define ALL_LLC_STATES (UINT64_C(0xf1) << 17)
#define REQUEST_BITS (UINT64_C(0xdffffe3b) << 32)
#define ALL_REQUESTS (UINT64_C(0x3b) << 32)
#define THREAD_BITS UINT64_C(0x1fff)

// clang-format off
#define ABSENT UINT64_MAX
#define UNLISTED (UINT64_C(1) << 63) /* not in Intel's tables; as research tools use it */
#define TO_SPR(config) {config, config, config, ABSENT}
#define ALWAYS(config) {config, config, config, config}
#define NOT_SPR(config) {config, config, ABSENT, config}
#define LOOKUP(skx, wide) {skx, wide, wide, wide}
#define LANE(name, skx, icx, on_spr, umask, text) \
    {name, {(umask) << 8 | (skx), (umask) << 8 | (icx), (on_spr) ? UNLISTED | (umask) << 8 | (icx) : ABSENT, ABSENT}, text}
#define RING(ring, skx, icx, on_spr, first, second, load) \
    LANE("UP_" ring "_READ", skx, icx, on_spr, first, "Cycles with " load " arriving or passing upwards"), \
    LANE("DOWN_" ring "_READ", skx, icx, on_spr, second, "Cycles with " load " arriving or passing downwards"), \
    LANE("LEFT_" ring "_READ", (skx) + 1, (icx) + 6, on_spr, first, "Cycles with " load " moving left, or right on a mirrored tile"), \
    LANE("RIGHT_" ring "_READ", (skx) + 1, (icx) + 6, on_spr, second, "Cycles with " load " moving right, or left on a mirrored tile")

static const struct cha_event {
    const char *name;
    uint64_t config[4]; /* from UNCORE_SKX to UNCORE_GNR */
    const char *description;
} cha_events[] = {
    RING("BL", 0xaa, 0xb2, true, 0x03, 0x0c, "mesh data"),
    RING("AD", 0xa6, 0xb0, true, 0x03, 0x0c, "mesh requests"),
    RING("AK", 0xa8, 0xb1, false, 0x03, 0x0c, "mesh acknowledgements"),
    RING("IV", 0xac, 0xb3, false, 0x01, 0x04, "mesh snoops"),
    LANE("VERT_BL_ALL_READ", 0xaa, 0xb2, true, 0x0f, "Cycles with mesh data moving up or down"),
    {"HITME_LOOKUP_READ", TO_SPR(0x015e), "Lookups in the HitME directory cache, for reads"},
    {"HITME_LOOKUP_WRITE", TO_SPR(0x025e), "Lookups in the HitME directory cache, for writes"},
    {"HITME_LOOKUP_ALL", TO_SPR(0x035e), "Lookups in the HitME directory cache"},
    {"HITME_HIT_EX_RDS", TO_SPR(0x015f), "HitME hits by reads of an exclusive line"},
    {"HITME_HIT_SHARED_OWNREQ", TO_SPR(0x045f), "HitME hits by requests to own a shared line"},
    {"HITME_HIT_WBMTOE", TO_SPR(0x085f), "HitME hits by write-backs that keep the line exclusive"},
    {"HITME_HIT_WBMTOI_OR_S", TO_SPR(0x105f), "HitME hits by write-backs that drop or share the line"},
    {"HITME_HIT_ALL", TO_SPR(0x1d5f), "HitME hits"},
    {"HITME_MISS_SHARED_RDINVOWN", TO_SPR(0x2060), "HitME misses by requests to own a shared line"},
    {"HITME_MISS_NOTSHARED_RDINVOWN", TO_SPR(0x4060), "HitME misses by requests to own an unshared line"},
    {"HITME_MISS_READ_OR_INV", TO_SPR(0x8060), "HitME misses by reads and invalidations"},
    {"HITME_MISS_ALL", TO_SPR(0xe060), "HitME misses"},
    {"HITME_UPDATE_DEALLOCATE_RSPFWDI_LOC", TO_SPR(0x0161), "HitME entries freed when a line is forwarded for a local request"},
    {"HITME_UPDATE_RSPFWDI_REM", TO_SPR(0x0261), "HitME updates when a line is forwarded for a remote request"},
    {"HITME_UPDATE_SHARED", TO_SPR(0x0461), "HitME updates to the shared state"},
    {"HITME_UPDATE_RDINVOWN", TO_SPR(0x0861), "HitME updates by requests for ownership"},
    {"HITME_UPDATE_DEALLOCATE", TO_SPR(0x1061), "HitME entries freed"},
    {"HITME_UPDATE_ALL", TO_SPR(0x1f61), "HitME updates"},
    {"LLC_ANY_LOOKUP", {0x1134, 0x1fff0000ff34, 0x1fff0000ff34, ABSENT}, "Lookups in the last-level cache"},
    {"LLC_LOCAL_LOOKUP", LOOKUP(0x3134, ABSENT), "LLC lookups by this socket"},
    {"LLC_REMOTE_LOOKUP", LOOKUP(0x9134, ABSENT), "LLC lookups by other sockets"},
    {"LLC_DATA_READ_LOOKUP", LOOKUP(0x0334, 0x1bc10000ff34), "LLC lookups by data reads"},
    {"LLC_WRITE_LOOKUP", LOOKUP(0x0534, ABSENT), "LLC lookups by write-backs"},
    {"LLC_REMOTE_SNOOP_LOOKUP", LOOKUP(0x0934, 0x1c190000ff34), "LLC lookups by snoops from other sockets"},
    {"DIR_LOOKUP_SNP", ALWAYS(0x0153), "Directory lookups that led to a snoop"},
    {"DIR_LOOKUP_NOSNP", ALWAYS(0x0253), "Directory lookups that needed no snoop"},
    {"DIR_LOOKUP_SNP_NOSNP", ALWAYS(0x0353), "Directory lookups"},
    {"XSNP_RESP_EVICT_RSP_HITFSE", {0x8132, ABSENT, ABSENT, ABSENT}, "Snoops for an eviction that found the line F, S or E in a core"},
    {"SF_EVICTION_M_STATE", NOT_SPR(0x013d), "Snoop-filter evictions of modified lines"},
    {"SF_EVICTION_E_STATE", NOT_SPR(0x023d), "Snoop-filter evictions of exclusive lines"},
    {"SF_EVICTION_S_STATE", NOT_SPR(0x043d), "Snoop-filter evictions of shared lines"},
    {"SF_EVICTION_ALL", NOT_SPR(0x073d), "Snoop-filter evictions"},
    {"CHA_CLOCKTICKS", {0, 0, 1, 1}, "Clock cycles of the CHA"},
};

static const struct cha_filter {
    const char *name;
    struct term term;
    const char *description;
} filters[] = {
    {"FILTER0_OFF", {"filter_state", "0", false}, "Filter: no cache state"},
    {"FILTER0_ALL_LLC", {"filter_state", "0xf1", false}, "Filter for LLC lookups: hits and misses, the default"},
    {"FILTER0_LLC_HIT", {"filter_state", "0xf0", false}, "Filter for LLC lookups: hits"},
    {"FILTER0_LLC_MISS", {"filter_state", "0x01", false}, "Filter for LLC lookups: misses"},
    {"FILTER0_ALL_SF", {"filter_state", "0x0e", false}, "Filter for LLC lookups: hits in the snoop filter"},
    {"FILTER0_ALL_COMBINED_LLC_SF", {"filter_state", "0xff", false}, "Filter for LLC lookups: every LLC and snoop-filter state"},
    {"FILTER1_OFF", {"config1", "0x3b00000000", false}, "Filter for TOR events: every request"},
};
// clang-format on

const struct term *cha_filter(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (same_word(name, filters[i].name))
            return &filters[i].term;
    return NULL;
}

static uint64_t config_on(struct stallmap_events *events, const struct cha_event *event)
{
    enum uncore_design design = platform_uncore(events_cpu(events));
    return design >= UNCORE_SKX && design <= UNCORE_GNR ? event->config[design - UNCORE_SKX] : ABSENT;
}

static int lacking(struct lookup *lookup)
{
    return lookup_missing(lookup, "this event of Intel's server mesh is not known for the CPU %s",
                          events_cpu(lookup->events)->id);
}

static int find_filter(struct lookup *lookup, const struct term *filter, const char *name)
{
    if (platform_uncore(events_cpu(lookup->events)) != UNCORE_SKX)
        return lacking(lookup);
    TRY(lookup_add_terms(lookup, "uncore_cha", keep(lookup->events, "%s=%s", filter->key, filter->value), 1));
    return lookup_missing(lookup, "a filter counts nothing alone: write EVENT:%s", name);
}

int cha_find(struct lookup *lookup, const char *name)
{
    const struct term *filter = cha_filter(name);
    if (filter)
        return find_filter(lookup, filter, name);
    for (const struct cha_event *event = cha_events; event < cha_events + COUNT_OF(cha_events); event++) {
        if (!same_word(name, event->name))
            continue;
        uint64_t config = config_on(lookup->events, event);
        if (config == ABSENT)
            return lacking(lookup);
        if (config & UNLISTED)
            lookup->event->note = "Intel does not publish this code for this CPU, and it is unverified";
        return lookup_add_terms(lookup, "uncore_cha",
                                keep(lookup->events, "config=%" PRIu64, config & ~UNLISTED), 1);
    }
    return 0;
}

static int offer(const struct listing *listing, const char *name, const char *description, const char *terms)
{
    return listing_offer(listing, (struct stallmap_event_info){.name = name,
                                                               .pmu = "uncore_cha",
                                                               .source = "mesh",
                                                               .description = description,
                                                               .definition = terms});
}

int cha_list(const struct listing *listing)
{
    struct stallmap_events *events = listing->events;
    for (const struct cha_event *event = cha_events; event < cha_events + COUNT_OF(cha_events); event++) {
        uint64_t config = config_on(events, event);
        if (config != ABSENT)
            TRY(offer(listing, event->name, event->description,
                      keep(events, "config=0x%" PRIx64, config & ~UNLISTED)));
    }
    if (platform_uncore(events_cpu(events)) == UNCORE_SKX)
        for (const struct cha_filter *filter = filters; filter < filters + COUNT_OF(filters); filter++)
            TRY(offer(listing, filter->name, filter->description,
                      keep(events, "%s=%s", filter->term.key, filter->term.value)));
    return 0;
}

static bool is_cha(const struct event_part *part)
{
    return part->layout && pmu_answers_to(part->layout, "uncore_cha");
}

static bool has_filter_registers(const struct event_part *part)
{
    return is_cha(part) && pmu_has_term(part->layout, "filter_opc0") &&
           pmu_has_term(part->layout, "filter_loc");
}

static bool is_of_requests(uint64_t config)
{
    return (uint8_t)config == TOR_INSERTS || (uint8_t)config == TOR_OCCUPANCY;
}

/* The bits of config1 that a Skylake-SP kernel passes to the hardware. */
static uint64_t filter_bits_kept(uint64_t config)
{
    static const uint16_t lookups[] = {0x0334, 0x0534, 0x0934, 0x1134, 0x3134, 0x9134};
    uint8_t event = (uint8_t)config;
    if (config >> 19 & 1)
        return THREAD_BITS | STATE_BITS | REQUEST_BITS;
    for (size_t i = 0; i < COUNT_OF(lookups); i++)
        if ((uint16_t)config == lookups[i])
            return STATE_BITS;
    return is_of_requests(config) ? REQUEST_BITS : event == 0x38 ? THREAD_BITS : 0;
}

static bool state_was_chosen(const struct lookup *lookup)
{
    VEC_EACH (term, &lookup->terms)
        if (same_word(term->key, "filter_state") || strncasecmp(term->key, "FILTER0_", 8) == 0)
            return true;
    return false;
}

void cha_settle_filters(struct lookup *lookup)
{
    struct resolved_event *event = lookup->event;
    VEC_EACH (part, &event->parts) {
        if (!has_filter_registers(part))
            continue;
        struct perf_event_attr *attr = &part->attr;
        bool named = strcmp(part->source, "mesh") == 0 || strcmp(part->source, "catalog") == 0;
        bool stateless = (uint8_t)attr->config == LLC_LOOKUP && !(attr->config1 & STATE_BITS);
        bool matches_no_request = is_of_requests(attr->config) && !(attr->config1 & REQUEST_BITS);
        /* Some of the kernel's entries put the second filter register in the place of the first. */
        bool misplaced = attr->config1 > THREAD_BITS;
        if (matches_no_request && named && !(misplaced && lookup->terms.count))
            attr->config1 = misplaced ? attr->config1 << 32 : attr->config1 | ALL_REQUESTS;
        else if (matches_no_request)
            event->note = "a TOR event with nothing in the upper half of config1 counts nothing";
        else if (stateless && named && !state_was_chosen(lookup))
            attr->config1 |= ALL_LLC_STATES;
        else if (stateless)
            event->note = "an LLC lookup with no filter_state counts nothing";
        else if (attr->config1 & ~filter_bits_kept(attr->config) && !cha_filter(event->name))
            event->note = "the kernel drops the filter bits that do not apply to this event";
    }
}

bool cha_group_admit(struct cha_group *group, const struct event_part *part)
{
    if (!is_cha(part))
        return true;
    uint8_t event = (uint8_t)part->attr.config;
    bool needs_first_counter = event == 0x11 || event == TOR_OCCUPANCY;
    uint64_t filter = part->attr.config1;
    uint64_t mask = has_filter_registers(part) ? filter_bits_kept(part->attr.config)
                    : filter                   ? THREAD_BITS
                                               : 0;
    if (group->events == COUNTERS || (needs_first_counter && group->first_counter_taken) ||
        ((group->filter ^ filter) & group->filter_mask & mask))
        return false;
    group->events++;
    group->first_counter_taken |= needs_first_counter;
    group->filter |= filter & mask;
    group->filter_mask |= mask;
    return true;
}
