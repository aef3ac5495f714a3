#include "import/ibs_columns.h"

#define LONGEST_CELL 24
#define PHYSICAL_MASK ((UINT64_C(1) << 48) - 1)

enum style { NUMBER, NUMBER_IF_VALID, HEX, HEX_IF, PHYSICAL_IF, SOURCE, NODE, LINE_STATE, PAGE };

enum condition { ALWAYS, BEFORE_ZEN, ZEN, SHORT_COUNTER, MAB_HIT, NO_MAB_ALLOC, FETCH_L2 };

struct ibs_column {
    const char *heading;
    enum ibs_field field;
    enum style style;
    enum ibs_field gate; /* for HEX_IF and PHYSICAL_IF */
    enum dump_flag flag;
    enum condition condition;
};

/* The odd letter case and "MissAcc" for a misaligned access are the toolkit's. */
static const struct ibs_column op_columns[] = {
    {"IbsOpRip", IBS_RIP, .style = HEX},
    {"IbsOpMaxCnt[26:0]", IBS_OP_PERIOD, .flag = DUMP_LONG_COUNTER},
    {"IbsOpMaxCnt[19:0]", IBS_OP_PERIOD, .condition = SHORT_COUNTER},
    {"IbsCompToRetCtr", .field = IBS_COMPLETION_TO_RETIRE},
    {"IbsTagToRetCtr", .field = IBS_TAG_TO_RETIRE},
    {"IbsOpBrnResync", IBS_BRANCH_RESYNC, .flag = DUMP_BRANCH_RESYNC},
    {"IbsOpMispReturn", IBS_RETURN_MISPREDICTED, .flag = DUMP_RETURN_MISPREDICTED},
    {"IbsOpReturn", .field = IBS_RETURN},
    {"IbsOpBrnTaken", .field = IBS_BRANCH_TAKEN},
    {"IbsOpBrnMisp", .field = IBS_BRANCH_MISPREDICTED},
    {"IbsOpBrnRet", .field = IBS_BRANCH},
    {"IbsRipInvalid", IBS_RIP_INVALID, .flag = DUMP_RIP_INVALID},
    {"IbsOpBrnFuse", IBS_BRANCH_FUSED, .flag = DUMP_FUSED_BRANCH},
    {"IbsOpMicrocode", IBS_MICROCODE, .flag = DUMP_MICROCODE},
    {"NbIbsReqSrc", IBS_DATA_SOURCE, SOURCE, .condition = BEFORE_ZEN},
    {"NbIbsReqDstNode", IBS_REMOTE_NODE, NODE, .flag = DUMP_NODE_AND_STATE, BEFORE_ZEN},
    {"NbIbsReqCacheHitSt", IBS_LINE_OWNED, LINE_STATE, .flag = DUMP_NODE_AND_STATE, BEFORE_ZEN},
    {"DataSrc", IBS_DATA_SOURCE, SOURCE, .condition = ZEN},
    {"RmtNode", IBS_REMOTE_NODE, NODE, .flag = DUMP_NODE_AND_STATE, ZEN},
    {"CacheHitSt", IBS_LINE_OWNED, LINE_STATE, .flag = DUMP_NODE_AND_STATE, ZEN},
    {"IbsLdOp", .field = IBS_LOAD},
    {"IbsStOp", .field = IBS_STORE},
    {"IbsDcL1tlbMiss", .field = IBS_L1_TLB_MISS},
    {"IbsDcL2TlbMiss", .field = IBS_L2_TLB_MISS},
    {"IbsDcL1TlbHit2M", .field = IBS_L1_TLB_HIT_2M},
    {"IbsDcL1TlbHit1G", .field = IBS_L1_TLB_HIT_1G},
    {"IbsDcL2tlbHit2M", .field = IBS_L2_TLB_HIT_2M},
    {"IbsDcMiss", .field = IBS_L1_MISS},
    {"IbsDcMissAcc", .field = IBS_MISALIGNED},
    {"IbsDcLdBnkCon", IBS_LOAD_BANK_CONFLICT, .flag = DUMP_LOAD_BANK_CONFLICT},
    {"IbsDcStBnkCon", IBS_STORE_BANK_CONFLICT, .flag = DUMP_STORE_BANK_CONFLICT},
    {"IbsDcStToLdFwd", IBS_FORWARDED, .flag = DUMP_FORWARDED},
    {"IbsDcStToLdCan", IBS_FORWARDING_CANCELLED, .flag = DUMP_FORWARDING_CANCELLED},
    {"IbsDcWcMemAcc", .field = IBS_WRITE_COMBINING},
    {"IbsDcUcMemAcc", .field = IBS_UNCACHEABLE},
    {"IbsDcLockedOp", .field = IBS_LOCKED},
    {"IbsDcMabHit", IBS_JOINED_FILL, .condition = MAB_HIT},
    {"DcMissNoMabAlloc", IBS_JOINED_FILL, .condition = NO_MAB_ALLOC},
    {"IbsDcLinAddrValid", .field = IBS_LINEAR_VALID},
    {"IbsDcPhyAddrValid", .field = IBS_PHYSICAL_VALID},
    {"IbsDcL2tlbHit1G", .field = IBS_L2_TLB_HIT_1G},
    {"IbsL2Miss", IBS_L2_MISS, .flag = DUMP_NEWER_DATA3},
    {"IbsSwPf", IBS_SOFTWARE_PREFETCH, .flag = DUMP_NEWER_DATA3},
    {"IbsOpMemWidth", IBS_WIDTH, .flag = DUMP_NEWER_DATA3},
    {"IbsOpDcMissOpenMemReqs", IBS_OPEN_REQUESTS, .flag = DUMP_NEWER_DATA3},
    {"IbsDcMissLat", .field = IBS_MISS_LATENCY},
    {"IbstlbRefillLat", IBS_TLB_REFILL_LATENCY, .flag = DUMP_NEWER_DATA3},
    {"IbsDcLinAd", IBS_LINEAR_ADDRESS, HEX_IF, .gate = IBS_LINEAR_VALID},
    {"IbsDcPhysAd", IBS_PHYSICAL_ADDRESS, PHYSICAL_IF, .gate = IBS_PHYSICAL_VALID},
    {"IbsBrnTarget", IBS_BRANCH_TARGET, HEX_IF, IBS_BRANCH, .flag = DUMP_BRANCH_TARGET},
    {"IbsOpLdResync", IBS_LOAD_RESYNC, .flag = DUMP_DATA4},
};

static const struct ibs_column fetch_columns[] = {
    {"IbsPhyAddrValid", .field = IBS_FETCH_PHYSICAL_VALID},
    {"IbsFetchLinAd", IBS_FETCH_ADDRESS, .style = HEX},
    {"IbsFetchPhysAd", IBS_FETCH_PHYSICAL_ADDRESS, PHYSICAL_IF, .gate = IBS_FETCH_PHYSICAL_VALID},
    {"IbsFetchMaxCnt[19:0]", .field = IBS_FETCH_PERIOD},
    {"IbsFetchLat", .field = IBS_FETCH_LATENCY},
    {"IbsFetchComp", .field = IBS_FETCH_COMPLETED},
    {"IbsIcMiss", .field = IBS_FETCH_L1_MISS},
    {"IbsL1TlbPgSz", IBS_FETCH_PAGE_SIZE, .style = PAGE},
    {"IbsL1TlbMiss", .field = IBS_FETCH_L1_TLB_MISS},
    {"IbsL2TlbMiss", .field = IBS_FETCH_L2_TLB_MISS},
    {"IbsFetchL2Miss", IBS_FETCH_L2_MISS, .condition = FETCH_L2},
    {"IbsItlbRefillLat", IBS_FETCH_TLB_REFILL_LATENCY, NUMBER_IF_VALID, .flag = DUMP_FETCH_EXTENDED},
};

_Static_assert(COUNT_OF(op_columns) <= MOST_IBS_COLUMNS, "the list of chosen columns is too short");

static bool holds(enum condition condition, const struct ibs_dump *dump)
{
    const struct ibs_hardware *hardware = &dump->blank.hardware;
    switch (condition) {
    case BEFORE_ZEN:
    case ZEN:
        return (hardware->family >= 0x17) == (condition == ZEN);
    case SHORT_COUNTER:
        return !dump->flags[DUMP_LONG_COUNTER];
    case MAB_HIT:
    case NO_MAB_ALLOC:
        return (hardware->family <= 0x12 || (hardware->family == 0x15 && hardware->model < 0x20)) ==
               (condition == MAB_HIT);
    case FETCH_L2:
        return hardware->family <= 0x17 && ibs_exists(hardware, IBS_FETCH_L2_MISS);
    default:
        return true;
    }
}

struct ibs_columns ibs_columns_of(const struct ibs_dump *dump)
{
    struct ibs_columns chosen = {0};
    const struct ibs_column *all = dump->blank.fetch ? fetch_columns : op_columns;
    for (size_t i = 0; i < (dump->blank.fetch ? COUNT_OF(fetch_columns) : COUNT_OF(op_columns)); i++)
        if (dump->flags[all[i].flag] && holds(all[i].condition, dump))
            chosen.items[chosen.count++] = &all[i];
    return chosen;
}

void ibs_write_headings(const struct ibs_columns *columns, FILE *out)
{
    fputs("TSC,CPU_Number,TID,PID,Kern_mode,", out);
    for (size_t i = 0; i < columns->count; i++)
        fprintf(out, "%s,", columns->items[i]->heading);
}

/* Nearly all cells are one digit, and a call of printf for each would take most of the time. */
static char *put_number(char *at, uint64_t value)
{
    if (value >= 10)
        return at + snprintf(at, LONGEST_CELL, "%" PRIu64, value);
    *at = (char)('0' + value);
    return at + 1;
}

static char *put_source(char *at, const struct ibs_sample *ibs)
{
    static const char *const names[] = {
        [IBS_SOURCE_NONE] = "-",
        [IBS_SOURCE_RESERVED] = "Reserved-",
        [IBS_SOURCE_L3] = "local_L3",
        [IBS_SOURCE_OTHER_CACHE] = "other_core_cache",
        [IBS_SOURCE_REMOTE_CACHE] = "remote_cache",
        [IBS_SOURCE_DRAM] = "DRAM",
        [IBS_SOURCE_SLOW_DIMM] = "long_latency_DIMM",
        [IBS_SOURCE_EXTENSION_MEMORY] = "CXL",
        [IBS_SOURCE_PEER_AGENT] = "peer_agent_memory",
        [IBS_SOURCE_IO] = "Other",
    };
    enum ibs_source source = ibs_source(ibs);
    at = stpcpy(at, names[source]);
    return source == IBS_SOURCE_RESERVED ? put_number(at, ibs_value(ibs, IBS_DATA_SOURCE)) : at;
}

static const char *page_name(uint64_t bytes)
{
    return bytes == 4 << 10    ? "4 KB"
           : bytes == 16 << 10 ? "16 KB"
           : bytes == 2 << 20  ? "2 MB"
           : bytes == 1 << 30  ? "1 GB"
                               : "Reserved-3";
}

static bool is_shown(const struct ibs_column *column, const struct ibs_sample *ibs)
{
    switch (column->style) {
    case NUMBER:
    case HEX:
        return !ibs_spoilt(ibs, column->field);
    case HEX_IF:
        return ibs_value(ibs, column->gate);
    case PHYSICAL_IF: /* 0 is what the kernel gives a caller who may not see it */
        return ibs_value(ibs, column->gate) && ibs_value(ibs, column->field);
    default:
        return ibs_valid(ibs, column->field);
    }
}

static char *put_cell(char *at, const struct ibs_column *column, const struct ibs_sample *ibs)
{
    if (!is_shown(column, ibs))
        return stpcpy(at, "-");
    uint64_t value = ibs_value(ibs, column->field);
    switch (column->style) {
    case HEX:
    case HEX_IF:
    case PHYSICAL_IF:
        return at + snprintf(at, LONGEST_CELL, "0x%" PRIx64,
                             column->style == PHYSICAL_IF ? value & PHYSICAL_MASK : value);
    case SOURCE:
        return put_source(at, ibs);
    case NODE:
        return stpcpy(at, value ? "other_node" : "same_node");
    case LINE_STATE:
        return stpcpy(at, value ? "O" : "M");
    case PAGE:
        return stpcpy(at, page_name(value));
    default:
        return put_number(at, value);
    }
}

void ibs_write_cells(const struct ibs_columns *columns, const struct ibs_dump_record *record, FILE *out)
{
    char line[MOST_IBS_COLUMNS * LONGEST_CELL], *at = line;
    fprintf(out, "%" PRIu64 ",%d,%d,%d,%d,", record->tsc, record->cpu, record->tid, record->pid,
            record->kernel_mode);
    for (size_t i = 0; i < columns->count; i++) {
        at = put_cell(at, columns->items[i], &record->ibs);
        *at++ = ',';
    }
    fwrite(line, 1, (size_t)(at - line), out);
}
