/* Records the program of workloads.c as `stallmap run` would, and compares the profiles with the truth. */
#include "analyze/profile.h"
#include "base/error.h"
#include "doctor/selftest/selftest.h"

#include <math.h>
#include <stallmap/record.h>

enum { OWNERS_MAX = 3, FEWEST_SAMPLES = 20 };
#define SHARE_SLACK 0.08 /* beside three standard deviations */

struct workload_run {
    struct stallmap_findings *findings;
    const char *name, *workload;
    const struct stallmap_profile *profile;
};

#define CONCLUDE(run, right, ...)                                                                            \
    findings_add((run)->findings, (run)->name, (run)->workload,                                              \
                 (right) ? STALLMAP_VERDICT_WORKS : STALLMAP_VERDICT_FAILED, __VA_ARGS__)

/* By its symbol or its allocating function; an empty one if it is missing. */
static const struct object *object_called(const struct stallmap_profile *profile, const char *name)
{
    static const struct object none;
    VEC_EACH (object, &profile->objects)
        if (object_is_meant(*object, name))
            return *object;
    return &none;
}

static double waiting_at(const struct object *object)
{
    return object->weight - object->kernel_weight;
}

static void judge_shares(const struct workload_run *run, size_t count, const char *const *names,
                         const double *truth)
{
    double weights[OWNERS_MAX], all = 0, samples = 0;
    for (size_t i = 0; i < count; i++) {
        const struct object *object = object_called(run->profile, names[i]);
        all += weights[i] = waiting_at(object);
        samples += (double)object->samples.count;
    }
    char found[32] = "", wanted[32] = "";
    bool right = samples >= FEWEST_SAMPLES;
    for (size_t i = 0; i < count; i++) {
        double share = all > 0 ? weights[i] / all : 0;
        right &=
            fabs(share - truth[i]) <= SHARE_SLACK + 3 * sqrt(truth[i] * (1 - truth[i]) / fmax(samples, 1));
        sprintf(found + strlen(found), "%s%.0f", i ? "/" : "", 100 * share);
        sprintf(wanted + strlen(wanted), "%s%.0f", i ? "/" : "", 100 * truth[i]);
    }
    CONCLUDE(run, right, "%s%% in %.0f samples (%s%% is right)", found, samples, wanted);
}

static void judge_split(const struct workload_run *run)
{
    judge_shares(run, 3, (const char *[]){"new_heap_table", "global_table", "new_mapped_table"},
                 (double[]){0.6, 0.3, 0.1});
}

static void judge_reuse(const struct workload_run *run)
{
    judge_shares(run, 2, (const char *[]){"new_request", "new_response"}, (double[]){0.8, 0.2});
}

static void judge_chase(const struct workload_run *run)
{
    const struct stallmap_profile *profile = run->profile;
    const struct object *nodes = object_called(profile, "new_nodes");
    double share =
        waiting_at(nodes) / fmax(1, profile->time.parts[TIME_DATA] + profile->time.parts[TIME_UNKNOWN]);
    const char *field = nodes->fields.count ? nodes->fields.items->name : "no field";
    if (profile->run.method == STALLMAP_METHOD_SIGNAL &&
        share_of(profile, profile->by_finding[FINDING_OVERWRITTEN]) > 0.5)
        findings_add(run->findings, run->name, run->workload, STALLMAP_VERDICT_UNTRIED,
                     "it takes breakpoints");
    else
        CONCLUDE(run, share >= 0.7 && nodes->fields.count && nodes->fields.items->offset == 24,
                 "%.0f%% at the list, mostly at %s (70%% at next needed)", 100 * share, field);
}

static void judge_sharing(const struct workload_run *run)
{
    const struct stallmap_profile *profile = run->profile;
    const struct contended_line *line = profile->contended.items;
    if (profile->contended.count)
        CONCLUDE(run, line->is_false && line->sides->object == object_called(profile, "stats"),
                 "%s sharing in %s (false sharing in stats is right)", line->is_false ? "false" : "true",
                 line->sides->object->name);
    else if (profile->totals.user_time < profile->totals.elapsed * 3 / 2)
        findings_add(run->findings, run->name, run->workload, STALLMAP_VERDICT_UNTRIED,
                     "two threads could not run at once");
    else
        CONCLUDE(run, false, "false sharing was missed");
}

static int record_into(struct stallmap_profile *profile, const struct stallmap_record_options *options,
                       struct stallmap_error *error)
{
    struct stallmap_recorder *recorder;
    TRY(stallmap_recorder_open(options, &recorder, error));
    int status = stallmap_profile_follow(profile, recorder, error);
    if (status == 0 && (status = stallmap_recorder_start(recorder, error)) == 0) {
        while ((status = stallmap_recorder_step(recorder, error)) > 0)
            ;
        int finished = stallmap_recorder_finish(recorder, status < 0 ? NULL : error);
        status = status < 0 ? status : finished;
    }
    stallmap_recorder_close(recorder);
    return status < 0 ? status : stallmap_profile_finish(profile, error);
}

void test_workloads(struct stallmap_findings *findings, const char *program, enum stallmap_method method,
                    const char *name)
{
    static const struct {
        const char *name;
        void (*judge)(const struct workload_run *);
    } workloads[] = {
        {"split", judge_split}, {"reuse", judge_reuse}, {"chase", judge_chase}, {"sharing", judge_sharing}};
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        struct stallmap_record_options options = {
            .struct_size = sizeof options,
            .command = (char *[]){(char *)program, (char *)workloads[i].name, NULL},
            .method = method,
            .tracker = findings->options.tracker,
            .machine = findings->options.machine};
        struct stallmap_profile *profile = NULL;
        struct stallmap_error error;
        int status = stallmap_profile_new(NULL, &profile, &error);
        struct workload_run run = {findings, name, workloads[i].name, profile};
        if (status < 0 || record_into(profile, &options, &error) < 0)
            CONCLUDE(&run, false, "%s", error.message);
        else if (method == STALLMAP_METHOD_AUTO && !profile->hardware.samples.count)
            CONCLUDE(&run, false, "the hardware sampler gave nothing beside the timer");
        else
            workloads[i].judge(&run);
        stallmap_profile_free(profile);
    }
}
