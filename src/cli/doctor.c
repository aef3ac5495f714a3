#include "cli.h"

#include <stallmap/doctor.h>

struct doctor_request {
    const char *sysroot, *capture;
    enum stallmap_format format;
    bool selftest, dry_run;
};

static struct doctor_request parse(int argc, char **argv)
{
    struct doctor_request request = {0};
    const struct cli_option options[] = {
        {"format", FORMAT(request.format, STALLMAP_FORMAT_JSON)},
        {"sysroot", .text = &request.sysroot},
        {"dry-run", .flag = &request.dry_run},
        {"selftest", .flag = &request.selftest},
        {"capture", .text = &request.capture, .value = VALUE_OPTIONAL},
        {0},
    };
    cli_read_options(argc, argv, false, options);
    if (request.capture && !*request.capture)
        request.capture = "stallmap-sysroot";
    if (request.capture && optind < argc)
        request.capture = argv[optind++];
    if (optind < argc)
        cli_usage_error("doctor takes no operand such as '%s'", argv[optind]);
    if (request.selftest + request.dry_run + !!request.capture > 1)
        cli_usage_error("--selftest, --capture and --dry-run exclude each other");
    if (request.dry_run && request.format != STALLMAP_FORMAT_TEXT)
        cli_usage_error("--dry-run prints text only");
    return request;
}

static int capture(const struct stallmap_machine *machine, const char *folder)
{
    struct stallmap_error error;
    if (stallmap_doctor_capture(machine, folder, &error) < 0)
        return cli_fail(STATUS_FAILED, &error);
    cli_say("saved this machine in %s; read it with --sysroot", folder);
    return STATUS_OK;
}

static bool passed(const struct stallmap_findings *findings)
{
    bool any = false;
    struct stallmap_finding finding = {.struct_size = sizeof finding};
    for (size_t i = 0; stallmap_findings_get(findings, i, &finding); i++) {
        if (finding.verdict == STALLMAP_VERDICT_FAILED)
            return false;
        any |= finding.verdict == STALLMAP_VERDICT_WORKS;
    }
    return any;
}

static int examine(const struct stallmap_machine *machine, const struct doctor_request *request)
{
    struct stallmap_doctor_options options = {
        .struct_size = sizeof options, .machine = machine, .dry_run = request->dry_run ? stdout : NULL};
    struct stallmap_findings *findings;
    struct stallmap_error error;
    int result = request->selftest ? stallmap_doctor_selftest(&options, &findings, &error)
                                   : stallmap_doctor_examine(&options, &findings, &error);
    if (result < 0)
        return cli_fail(STATUS_FAILED, &error);
    int status = request->selftest && !passed(findings) ? STATUS_FAILED : STATUS_OK;
    if (request->dry_run)
        putchar('\n');
    if (stallmap_findings_write(findings, request->format, stdout, &error) < 0)
        status = cli_fail(STATUS_FAILED, &error);
    stallmap_findings_free(findings);
    return status;
}

static int doctor(int argc, char **argv)
{
    struct doctor_request request = parse(argc, argv);
    const struct stallmap_machine *machine = cli_machine(request.sysroot, STATUS_FAILED);
    return request.capture ? capture(machine, request.capture) : examine(machine, &request);
}

CLI_COMMAND("doctor", 110, "say what works on this machine, and why not the rest",
            "usage: stallmap doctor [--selftest | --capture [DIR] | --dry-run] [OPTION...]\n"
            "\n"
            "Tries each sampling method, breakpoints, the allocation tracker and the counters.\n"
            "\n"
            "  --selftest       check every method and the counters against known answers\n"
            "  --capture [DIR]  save this machine for a bug report (default stallmap-sysroot)\n"
            "  --dry-run        print the events that would be opened, and try none\n"
            "  --sysroot DIR    judge a saved machine by its files\n"
            "  --format FORMAT  text or json\n",
            doctor);
