/* Prints what the decoders make of the bytes on the standard input, as NAME=VALUE, a record to a line.
 *   print_fields op|fetch FAMILY MODEL   an IBS raw sample, under perf's names; "?" marks an invalid field
 *   print_fields spe MIDR                SPE packets */
#include "base/util.h"
#include "sample/formats/ibs.h"
#include "sample/formats/spe.h"

#include <inttypes.h>

struct name {
    const char *text;
    enum ibs_field field;
};

// clang-format off
static const struct name op_names[] = {
    {"MaxCnt", IBS_OP_PERIOD}, {"L3MissOnly", IBS_OP_L3_MISS_ONLY}, {"En", IBS_OP_ENABLED}, {"Val", IBS_OP_TAKEN},
    {"CntCtl", IBS_OP_COUNTS_OPS}, {"CurCnt", IBS_OP_COUNT}, {"IbsOpRip", IBS_RIP},
    {"CompToRetCtr", IBS_COMPLETION_TO_RETIRE}, {"TagToRetCtr", IBS_TAG_TO_RETIRE}, {"BrnRet", IBS_BRANCH},
    {"OpReturn", IBS_RETURN}, {"OpBrnTaken", IBS_BRANCH_TAKEN}, {"OpBrnMisp", IBS_BRANCH_MISPREDICTED},
    {"RipInvalid", IBS_RIP_INVALID}, {"BrnFuse", IBS_BRANCH_FUSED}, {"Microcode", IBS_MICROCODE},
    {"CacheHitSt", IBS_LINE_OWNED}, {"RmtNode", IBS_REMOTE_NODE}, {"DataSrc", IBS_DATA_SOURCE},
    {"LdOp", IBS_LOAD}, {"StOp", IBS_STORE}, {"DcL1TlbMiss", IBS_L1_TLB_MISS}, {"DcL2TlbMiss", IBS_L2_TLB_MISS},
    {"DcL1TlbHit2M", IBS_L1_TLB_HIT_2M}, {"DcL1TlbHit1G", IBS_L1_TLB_HIT_1G}, {"DcL2TlbHit2M", IBS_L2_TLB_HIT_2M},
    {"DcMiss", IBS_L1_MISS}, {"DcMisAcc", IBS_MISALIGNED}, {"DcWcMemAcc", IBS_WRITE_COMBINING},
    {"DcUcMemAcc", IBS_UNCACHEABLE}, {"DcLockedOp", IBS_LOCKED}, {"DcMissNoMabAlloc", IBS_JOINED_FILL},
    {"DcLinAddrValid", IBS_LINEAR_VALID}, {"DcPhyAddrValid", IBS_PHYSICAL_VALID},
    {"DcL2TlbHit1G", IBS_L2_TLB_HIT_1G}, {"L2Miss", IBS_L2_MISS}, {"SwPf", IBS_SOFTWARE_PREFETCH},
    {"OpMemWidth", IBS_WIDTH}, {"OpDcMissOpenMemReqs", IBS_OPEN_REQUESTS}, {"DcMissLat", IBS_MISS_LATENCY},
    {"TlbRefillLat", IBS_TLB_REFILL_LATENCY}, {"PageSize", IBS_PAGE_SIZE}, {"IbsDCLinAd", IBS_LINEAR_ADDRESS},
    {"IbsDCPhysAd", IBS_PHYSICAL_ADDRESS}, {"IbsBrTarget", IBS_BRANCH_TARGET}, {0},
};

static const struct name fetch_names[] = {
    {"MaxCnt", IBS_FETCH_PERIOD}, {"Cnt", IBS_FETCH_COUNT}, {"Lat", IBS_FETCH_LATENCY}, {"En", IBS_FETCH_ENABLED},
    {"Val", IBS_FETCH_TAKEN}, {"Comp", IBS_FETCH_COMPLETED}, {"IcMiss", IBS_FETCH_L1_MISS},
    {"PhyAddrValid", IBS_FETCH_PHYSICAL_VALID}, {"L1TlbPgSz", IBS_FETCH_PAGE_SIZE},
    {"L1TlbMiss", IBS_FETCH_L1_TLB_MISS}, {"L2TlbMiss", IBS_FETCH_L2_TLB_MISS}, {"RandEn", IBS_FETCH_RANDOMISED},
    {"L2Miss", IBS_FETCH_L2_MISS}, {"L3MissOnly", IBS_FETCH_L3_MISS_ONLY}, {"FetchOcMiss", IBS_FETCH_OP_CACHE_MISS},
    {"FetchL3Miss", IBS_FETCH_L3_MISS}, {"IbsFetchLinAd", IBS_FETCH_ADDRESS},
    {"IbsFetchPhysAd", IBS_FETCH_PHYSICAL_ADDRESS}, {"IbsItlbRefillLat", IBS_FETCH_TLB_REFILL_LATENCY}, {0},
};

static const char *const spe_names[SPE_FIELD_COUNT] = {
    "PC", "TGT", "VA", "PA", "PBT", "TOT", "ISSUE", "XLAT", "CONTEXT", "OTHER", "MEMORY", "B", "EV", "DATA-SOURCE", "TS",
};
// clang-format on

static void print_sample(bool kept, const struct stallmap_sample *sample)
{
    printf("kept=%d,ip=%" PRIu64 ",address=%" PRIu64 ",latency=%u,size=%u,flags=%u,level=%s,tlb=%s\n", kept,
           sample->ip, sample->address, sample->latency, sample->size, sample->flags,
           stallmap_level_name(sample->level), stallmap_tlb_name(sample->tlb));
}

static void print_ibs(struct ibs_sample ibs, struct cursor bytes)
{
    while (bytes.left && ibs_read_raw(cursor_part(&bytes, cursor_u32(&bytes)), &ibs)) {
        for (const struct name *name = ibs.fetch ? fetch_names : op_names; name->text; name++)
            printf("%s=%" PRIu64 "%s,", name->text, ibs_value(&ibs, name->field),
                   ibs_valid(&ibs, name->field) ? "" : "?");
        struct stallmap_sample sample = {0};
        print_sample(ibs_apply(&ibs, &sample), &sample);
    }
}

static void print_spe(uint64_t midr, struct cursor bytes)
{
    struct spe_decoder decoder = {0};
    for (const struct spe_record *record; (record = spe_next(&decoder, &bytes));) {
        for (enum spe_field field = 0; field < SPE_FIELD_COUNT; field++)
            if (spe_has(record, field))
                printf("%s=%" PRIu64 ",", spe_names[field], record->values[field]);
        struct stallmap_sample sample = {0};
        print_sample(spe_apply(record, midr, &sample), &sample);
    }
}

int main(int argc, char **argv)
{
    static uint8_t input[1 << 20];
    struct cursor bytes = cursor_over(input, fread(input, 1, sizeof input, stdin));
    if (argc == 3)
        print_spe(strtoull(argv[2], NULL, 0), bytes);
    if (argc == 4)
        print_ibs((struct ibs_sample){{(unsigned)atoi(argv[2]), (unsigned)atoi(argv[3]), 0},
                                      .fetch = strcmp(argv[1], "fetch") == 0},
                  bytes);
    return argc < 3;
}
