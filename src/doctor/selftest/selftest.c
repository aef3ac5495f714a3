#include "doctor/selftest/selftest.h"

#include "base/error.h"
#include "machine/files.h"

static void selftest(struct stallmap_findings *findings)
{
    static const char *const with_timer[] = {[STALLMAP_METHOD_IBS] = "timer+ibs",
                                             [STALLMAP_METHOD_PEBS] = "timer+pebs",
                                             [STALLMAP_METHOD_SPE] = "timer+spe"};
    findings->selftest = true;
    char program[PATH_MAX];
    struct stallmap_error error;
    bool has_program = unpack_workloads(program, &error) == 0;
    if (!has_program)
        findings_add_error(findings, "workloads", &error);
    for (enum stallmap_method method = STALLMAP_METHOD_IBS; method <= STALLMAP_METHOD_SIGNAL; method++) {
        if (!test_loops(findings, method) || !has_program)
            continue;
        test_workloads(findings, program, method, stallmap_method_name(method));
        if (method < STALLMAP_METHOD_TIMER)
            test_workloads(findings, program, STALLMAP_METHOD_AUTO, with_timer[method]);
    }
    if (has_program)
        unlink(program);
    test_counters(findings);
    test_uncore(findings);
}

int stallmap_doctor_selftest(const struct stallmap_doctor_options *options,
                             struct stallmap_findings **findings, struct stallmap_error *error)
{
    if (options && (!machine_is_live(options->machine) || options->dry_run))
        return fail(error, EINVAL,
                    "the self-test runs on this machine only, not on a saved one or as a dry run");
    return findings_gather(options, selftest, findings, error);
}
