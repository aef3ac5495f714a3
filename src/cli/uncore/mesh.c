#include "../terminal.h"
#include "mesh_screen.h"
#include "watch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "usage: stallmap mesh [OPTION...] [-- COMMAND...]\n"
    "       stallmap mesh --load FILE | --layout | --locate | --latency [OPTION...]\n"
    "\n"
    "Draws the die of each Intel Xeon with the traffic between its tiles: live, or for the\n"
    "time that COMMAND runs.\n"
    "\n"
    "      --ring RINGS        bl (data, the default), ad, ak, iv, a list of them, or all\n"
    "  -e, --events EVENTS     more CHA events to count (see `stallmap list mesh`)\n"
    "      --catalog DIR       for the vendor's names of those\n"
    "      --no-heat           leave out the LLC and snoop filter, so that a ring is exact\n"
    "      --table             a table of CHAs instead of the picture\n"
    "      --save FILE         keep the counts of the whole run, or the layout\n"
    "      --load FILE         draw saved counts, on any machine\n"
    "      --layout            draw the die and count nothing\n"
    "      --cpu ID            with --layout: a CPU that is not here, as GenuineIntel-6-55-4\n"
    "      --capid6 HEX,...    each socket's enabled tiles, where they cannot be read\n"
    "      --layout-file FILE  a grid for a die that is not built in, or a saved layout\n"
    "      --locate            find each core's tile; the machine should be idle\n"
    "      --latency           measure the latency between each pair of CPUs, on any machine\n"
    "      --cpus LIST         with --latency: only these, as 0-3,8\n" WATCH_OPTIONS_HELP;

enum mesh_action { COUNT, LOAD, LAYOUT, LOCATE, LATENCY };

struct mesh_request {
    struct watch watch;
    enum mesh_action job;
    struct stallmap_mesh_options options;
    struct stallmap_mesh_view view;
    const char *save, *cpus, *catalogs[2];
    struct stallmap_mesh *mesh;
    bool written;
};

static void add_rings(void *rings)
{
    static const char *const names[] = {"bl", "ad", "ak", "iv", "all"};
    for (char *list = optarg; list;) {
        size_t ring = cli_choice("--ring", strsep(&list, ","), names, 5);
        *(unsigned *)rings |= ring == 4 ? 0xf : 1u << ring;
    }
}

static void parse(int argc, char **argv, struct mesh_request *request)
{
    struct watch *watch = &request->watch;
    bool layout = false, locate = false, latency = false;
    const struct cli_option options[] = {
        WATCH_OPTIONS(watch),
        {"ring", .take = add_rings, .context = &request->options.rings},
        {"events", 'e', .text = &request->options.events, .once = true},
        {"catalog", .text = request->catalogs, .once = true},
        {"no-heat", .flag = &request->options.no_heat},
        {"table", .flag = &request->view.table},
        {"save", .text = &request->save},
        {"load", .text = &request->options.saved_file, .once = true},
        {"layout", .flag = &layout},
        {"cpu", .text = &request->options.cpu},
        {"capid6", .text = &request->options.capid6, .once = true},
        {"layout-file", .text = &request->options.layout_file},
        {"locate", .flag = &locate},
        {"latency", .flag = &latency},
        {"cpus", .text = &request->cpus},
        {0},
    };
    cli_read_options(argc, argv, true, options);
    bool load = request->options.saved_file;
    if (load + layout + locate + latency > 1)
        cli_usage_error("--load, --layout, --locate and --latency exclude each other");
    enum mesh_action job = request->job = load      ? LOAD
                                          : layout  ? LAYOUT
                                          : locate  ? LOCATE
                                          : latency ? LATENCY
                                                    : COUNT;
    if (job != COUNT && argv[optind])
        cli_usage_error("'%s' is not expected here%s", argv[optind],
                        job == LAYOUT ? "; a file goes after --layout-file" : "");
    if (job != COUNT && (watch->interval > 0 || watch->count >= 0 || request->options.events))
        cli_usage_error("--interval, --count and -e are for counting");
    if (request->options.cpu && job != LAYOUT)
        cli_usage_error("--cpu goes with --layout");
    if (request->cpus && job != LATENCY)
        cli_usage_error("--cpus goes with --latency");
    if (request->save && job == LATENCY)
        cli_usage_error("keep latencies with -o, not --save");
    if (watch->sysroot && job != LAYOUT && job != LOAD && !watch->dry_run)
        cli_usage_error("a saved machine cannot be measured: add --dry-run or --layout");
    cli_protect_input(request->options.saved_file, watch->output);
    cli_protect_input(request->options.layout_file, watch->output);
    watch_operands(watch, argv + optind);
    if (!request->options.rings || job == LOCATE)
        request->options.rings = 1 << STALLMAP_RING_BL;
    request->options.no_heat |= job == LOCATE;
    request->view.format = watch->format;
    request->view.one_line = watch->count == 0 || watch->count > 1;
    request->view.color = watch_is_on_terminal(watch) && color_is_wanted();
}

/* Text has a picture for each ring that was asked for. */
static int write_mesh(struct mesh_request *request, struct stallmap_error *error)
{
    bool text = request->view.format == STALLMAP_FORMAT_TEXT;
    struct stallmap_tile tile = {.struct_size = sizeof tile};
    unsigned counted = 0;
    for (size_t i = 0; stallmap_mesh_tile(request->mesh, i, &tile); i++)
        for (unsigned ring = 0; ring <= STALLMAP_RING_IV; ring++)
            counted |= tile.traffic[ring][0] >= 0 ? 1u << ring : 0;
    unsigned rings = text ? counted & request->options.rings : 0;
    int result;
    do {
        if (text && request->written)
            putc('\n', request->watch.out);
        request->view.ring = rings ? (enum stallmap_ring)__builtin_ctz(rings) : STALLMAP_RING_BL;
        request->view.no_heading = request->written;
        request->written = true;
        result = stallmap_mesh_write(request->mesh, &request->view, request->watch.out, error);
    } while (result == 0 && (rings &= rings - 1));
    return result;
}

static int start(void *subject, struct stallmap_error *error)
{
    return stallmap_mesh_start(((struct mesh_request *)subject)->mesh, error);
}

static int report(struct watch *watch, struct stallmap_error *error)
{
    struct mesh_request *request = watch->subject;
    int result = stallmap_mesh_read(request->mesh, false, error);
    return result < 0 ? result : write_mesh(request, error);
}

static bool save(struct mesh_request *request)
{
    struct stallmap_error error;
    struct stallmap_mesh_view view = {.struct_size = sizeof view, .format = STALLMAP_FORMAT_JSON};
    /* A command's one reading is the whole run already. */
    if (request->job == COUNT && !request->watch.command &&
        stallmap_mesh_read(request->mesh, true, &error) < 0) {
        cli_say("%s", error.message);
        return false;
    }
    FILE *out = cli_open_output(request->save, NULL);
    return out && cli_finish_output(out, request->save,
                                    stallmap_mesh_write(request->mesh, &view, out, &error), &error);
}

static int show_live(struct mesh_request *request)
{
    struct stallmap_error error;
    cli_raise_descriptor_limit();
    if (start(request, &error) < 0)
        return cli_fail(STATUS_FAILED, &error);
    request->view.ring = (enum stallmap_ring)__builtin_ctz(request->options.rings);
    return mesh_screen(request->mesh, request->view, request->options.rings, request->watch.interval);
}

static int show_once(struct mesh_request *request)
{
    struct stallmap_error error;
    cli_raise_descriptor_limit();
    if (request->job == LOCATE && stallmap_mesh_locate(request->mesh, &error) < 0)
        return cli_fail(STATUS_FAILED, &error);
    if (!watch_open_output(&request->watch))
        return STATUS_FAILED;
    return watch_finish(&request->watch, write_mesh(request, &error), &error);
}

static int show(struct mesh_request *request, int *wait_status)
{
    struct watch *watch = &request->watch;
    struct stallmap_error error;
    if (watch->dry_run && (request->job == COUNT || request->job == LOCATE)) {
        request->save = NULL;
        if (!watch_open_output(watch))
            return STATUS_FAILED;
        return watch_finish(watch, stallmap_mesh_write_plan(request->mesh, watch->format, watch->out, &error),
                            &error);
    }
    /* Before the run, so that a wrong path does not cost a measurement. */
    if (!cli_can_write(request->save))
        return watch_failure(watch);
    if (request->job != COUNT)
        return show_once(request);
    bool live = !watch->command && watch->count < 0 && watch_is_on_terminal(watch) && isatty(STDIN_FILENO);
    return live ? show_live(request) : watch_run(watch, wait_status);
}

static int show_latency(struct mesh_request *request)
{
    struct watch *watch = &request->watch;
    struct stallmap_error error;
    struct stallmap_latency *latency;
    if (watch->dry_run) {
        puts("Measuring latency opens no events.");
        return STATUS_OK;
    }
    if (stallmap_latency_measure(request->cpus, &latency, &error) < 0)
        return cli_fail(STATUS_FAILED, &error);
    int status = STATUS_FAILED;
    if (watch_open_output(watch))
        status =
            watch_finish(watch, stallmap_latency_write(latency, watch->format, watch->out, &error), &error);
    stallmap_latency_free(latency);
    return status;
}

static int mesh(int argc, char **argv)
{
    struct mesh_request request = {
        .watch = {.count = -1, .subject = &request, .start = start, .report = report},
        .options = {.struct_size = sizeof request.options, .catalogs = request.catalogs},
        .view.struct_size = sizeof request.view};
    parse(argc, argv, &request);
    if (request.job == LATENCY)
        return show_latency(&request);
    struct stallmap_error error;
    int wait_status = 0, failure = watch_failure(&request.watch);
    request.options.machine = cli_machine(request.watch.sysroot, failure);
    int status = stallmap_mesh_open(&request.options, &request.mesh, &error) < 0
                     ? cli_fail(failure, &error)
                     : show(&request, &wait_status);
    if (!status && request.save && !save(&request))
        status = failure;
    stallmap_mesh_close(request.mesh);
    return status ? status : cli_end_like(wait_status);
}

CLI_COMMAND("mesh", 80, "traffic between the tiles of an Intel die; latency between cores", help, mesh);
