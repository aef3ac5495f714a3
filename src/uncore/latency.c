/* Two threads pass a cache line back and forth, on each pair of CPUs in turn. */
#include "base/error.h"
#include "base/json_parts.h"
#include "base/sheet.h"
#include "machine/tasks.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stallmap/mesh.h>
#include <stdatomic.h>

/* A line's address decides which slice of the cache mediates, so each batch uses another line. */
enum { BATCHES = 33, WARM_UP = 20, ROUND_TRIPS = 100, LINE_SPACING = 4096 + 256, MOST_CPUS = 4096 };
#define TIME_LIMIT (5 * SECOND)

struct stallmap_latency {
    id_list cpus;
    double *nanoseconds; /* a square */
};

struct exchange {
    struct {
        _Alignas(256) _Atomic unsigned turns;
        char spacing[LINE_SPACING - sizeof(unsigned)];
    } lines[BATCHES];
    int cpus[2];
    uint64_t deadline;
    atomic_bool abandoned;
    double times[BATCHES];
};

/* False if the other thread has had no CPU for too long. */
static bool await(struct exchange *exchange, _Atomic unsigned *turns, unsigned wanted)
{
    for (unsigned spins = 1; atomic_load_explicit(turns, memory_order_acquire) != wanted; spins++) {
        if (spins % 65536 == 0 && (exchange->abandoned || monotonic_now() > exchange->deadline)) {
            exchange->abandoned = true;
            return false;
        }
    }
    return true;
}

static void ping_pong(struct exchange *exchange, unsigned side)
{
    if (!pin_to_cpu(exchange->cpus[side]))
        exchange->abandoned = true;
    for (size_t batch = 0; batch < BATCHES && !exchange->abandoned; batch++) {
        _Atomic unsigned *turns = &exchange->lines[batch].turns;
        uint64_t start = 0;
        for (unsigned trip = 0; trip <= WARM_UP + ROUND_TRIPS; trip++) {
            if (!await(exchange, turns, 2 * trip + side))
                return;
            if (!side && trip == WARM_UP)
                start = monotonic_now();
            if (!side && trip == WARM_UP + ROUND_TRIPS)
                exchange->times[batch] = (double)(monotonic_now() - start) / (2 * ROUND_TRIPS);
            atomic_store_explicit(turns, 2 * trip + side + 1, memory_order_release);
        }
    }
}

static void *ping(void *exchange)
{
    ping_pong(exchange, 0);
    return NULL;
}

static void *pong(void *exchange)
{
    ping_pong(exchange, 1);
    return NULL;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static int measure_pair(struct exchange *exchange, int cpu, int other_cpu, double *nanoseconds,
                        struct stallmap_error *error)
{
    memset(exchange, 0, sizeof *exchange);
    exchange->cpus[0] = cpu;
    exchange->cpus[1] = other_cpu;
    exchange->deadline = monotonic_now() + TIME_LIMIT;
    pthread_t first, second;
    int cause = pthread_create(&first, NULL, ping, exchange);
    if (!cause) {
        cause = pthread_create(&second, NULL, pong, exchange);
        if (cause)
            exchange->abandoned = true;
        else
            pthread_join(second, NULL);
        pthread_join(first, NULL);
    }
    if (cause)
        return fail_errno(error, cause, "cannot start a thread");
    qsort(exchange->times, BATCHES, sizeof *exchange->times, compare_times);
    *nanoseconds = exchange->abandoned ? NAN : exchange->times[BATCHES / 2];
    return 0;
}

static int choose_cpus(const char *text, id_list *cpus, struct stallmap_error *error)
{
    enum { MOST_IDS = 1 << 16 };
    size_t size = CPU_ALLOC_SIZE(MOST_IDS);
    AUTO_FREE cpu_set_t *allowed = calloc(1, size);
    if (!allowed || sched_getaffinity(0, size, allowed) != 0)
        return fail_errno(error, errno, "cannot tell which CPUs this process may use");
    AUTO_VEC id_list wanted = {0};
    if (text && (id_list_parse(text, &wanted) < 0 || wanted.count > MOST_CPUS))
        return fail(error, EINVAL, "'%s' is not a list of up to %d CPUs, such as 0-3,8", text, MOST_CPUS);
    VEC_EACH (cpu, &wanted)
        if (!CPU_ISSET_S((size_t)*cpu, size, allowed))
            return fail(error, EINVAL, "CPU %d is offline, or this process may not use it", *cpu);
    for (int cpu = 0; cpu < MOST_IDS; cpu++)
        if (CPU_ISSET_S((size_t)cpu, size, allowed) && (!text || vec_contains(&wanted, cpu)) &&
            !vec_push(cpus, cpu))
            return fail_memory(error);
    if (cpus->count < 2)
        return fail(error, ENODEV,
                    "the latency between cores takes two CPUs, and this process has %zu to use", cpus->count);
    return 0;
}

static int measure_all(struct stallmap_latency *latency, const char *cpus, struct stallmap_error *error)
{
    TRY(choose_cpus(cpus, &latency->cpus, error));
    size_t count = latency->cpus.count;
    double *square = latency->nanoseconds = calloc(count * count + 1, sizeof *square);
    AUTO_FREE struct exchange *exchange = aligned_alloc(_Alignof(struct exchange), sizeof *exchange);
    if (!square || !exchange)
        return fail_memory(error);
    for (size_t row = 0; row < count; row++) {
        square[row * count + row] = NAN;
        for (size_t column = row + 1; column < count; column++) {
            TRY(measure_pair(exchange, latency->cpus.items[row], latency->cpus.items[column],
                             &square[row * count + column], error));
            square[column * count + row] = square[row * count + column]; /* a round trip has no direction */
        }
    }
    return 0;
}

int stallmap_latency_measure(const char *cpus, struct stallmap_latency **result, struct stallmap_error *error)
{
    struct stallmap_latency *latency = calloc(1, sizeof *latency);
    int status = latency ? measure_all(latency, cpus, error) : fail_memory(error);
    if (status < 0)
        stallmap_latency_free(latency);
    else
        *result = latency;
    return status;
}

void stallmap_latency_free(struct stallmap_latency *latency)
{
    if (!latency)
        return;
    vec_free(&latency->cpus);
    free(latency->nanoseconds);
    free(latency);
}

double stallmap_latency_between(const struct stallmap_latency *latency, int cpu, int other_cpu)
{
    size_t count = latency->cpus.count;
    size_t row = id_list_position(&latency->cpus, cpu), column = id_list_position(&latency->cpus, other_cpu);
    return row < count && column < count ? latency->nanoseconds[row * count + column] : NAN;
}

static json_t *json_latency(const struct stallmap_latency *latency)
{
    json_t *rows = json_array();
    size_t count = latency->cpus.count;
    for (size_t from = 0; from < count; from++) {
        json_t *row = json_array();
        for (size_t to = 0; to < count; to++)
            row = append(row, json_measure(round(latency->nanoseconds[from * count + to] * 10) / 10));
        rows = append(rows, row);
    }
    return json_pack("{so so}", "cpus", ids_json(latency->cpus.items, count), "latency_ns", rows);
}

int stallmap_latency_write(const struct stallmap_latency *latency, enum stallmap_format format, FILE *out,
                           struct stallmap_error *error)
{
    USE_C_LOCALE();
    if (format == STALLMAP_FORMAT_JSON)
        return json_write(json_latency(latency), false, out, error);
    if (format > STALLMAP_FORMAT_CSV)
        return fail(error, EINVAL, "latencies are written as text, JSON or CSV");
    bool csv = format == STALLMAP_FORMAT_CSV;
    size_t gaps = 0, count = latency->cpus.count;
    AUTO_FREE struct column *columns = calloc(count + 1, sizeof *columns);
    if (!columns)
        return fail_memory(error);
    struct sheet sheet = {.out = out, .format = format, .narrow = true};
    columns[0] = (struct column){"cpu", "CPU", 4};
    for (size_t i = 0; i < count; i++) {
        const char *cpu = sheet_string(&sheet, "%d", latency->cpus.items[i]);
        columns[i + 1] = (struct column){cpu, cpu, 4};
    }
    fputs(csv ? "" : "Nanoseconds for a cache line to go from one CPU to another\n", out);
    sheet_begin_counted(&sheet, columns, count + 1);
    for (size_t i = 0; i < count * count; i++) {
        if (i % count == 0)
            sheet_count(&sheet, (uint64_t)latency->cpus.items[i / count]);
        sheet_real(&sheet, csv ? "%.1f" : "%.0f", latency->nanoseconds[i]);
        gaps += isnan(latency->nanoseconds[i]) != 0;
    }
    sheet_free(&sheet);
    if (!csv && gaps > latency->cpus.count)
        fputs("Some pairs are missing: their CPUs were too busy to run at the same time.\n", out);
    return output_finish(out, error);
}
