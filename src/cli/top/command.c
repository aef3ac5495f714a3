#include "../cli.h"
#include "../terminal.h"
#include "screen.h"

#include <curses.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <stdarg.h>
#include <unistd.h>

enum { LOG_NOTES = 1, LOG_EVERYTHING = 2, LONGEST_WAIT_MS = 250 };
/* How soon the first figures of a new window appear. */
static const double FIRST_INTERVAL = 0.5;

struct top_session {
    struct stallmap_top_options options;
    const char *sysroot, *output, *dump_path, *log_path;
    enum stallmap_format format;
    double interval, time_limit;
    long long count, log_level;
    bool batch, dry_run;

    struct stallmap_top *top;
    FILE *out, *dump, *log;
    double began;
    long long refreshes;
};

static void read_options(int argc, char **argv, struct top_session *session)
{
    static const char *const precisions[] = {"normal", "high", "low"};
    const struct cli_option options[] = {
        {"batch", .flag = &session->batch},
        {"count", INTEGER(session->count, 1, LLONG_MAX)},
        {"interval", .seconds = &session->interval, .least = 1},
        {"format", FORMAT(session->format, STALLMAP_FORMAT_JSON)},
        {"output", 'o', .text = &session->output},
        {"pid", 'p', INTEGER(session->options.pid, 1, INT_MAX)},
        {"events", .text = &session->options.events},
        {"sysroot", .text = &session->sysroot},
        {"dry-run", .flag = &session->dry_run},
        {NULL, 's', CHOICE(session->options.precision, precisions)},
        {NULL, 't', .seconds = &session->time_limit, .least = 1},
        {NULL, 'd', .text = &session->dump_path},
        {NULL, 'l', INTEGER(session->log_level, 0, LOG_EVERYTHING)},
        {NULL, 'f', .text = &session->log_path},
        {0},
    };
    if (*cli_read_options(argc, argv, false, options))
        cli_usage_error("there is no use for '%s'", argv[optind]);
    session->batch |= session->format == STALLMAP_FORMAT_JSON || session->output;
    if (!session->batch && !session->dry_run && !(isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)))
        cli_usage_error("this is not a terminal: add --batch");
    if (session->batch && session->sysroot && !session->count)
        session->count = 1;
}

__attribute__((format(printf, 3, 4))) static void write_log(const struct top_session *session, int level,
                                                            const char *format, ...)
{
    if (!session->log || level > session->log_level)
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(session->log, "%9.3f ", seconds_now() - session->began);
    vfprintf(session->log, format, arguments);
    va_end(arguments);
    fputc('\n', session->log);
    fflush(session->log);
}

/* Writes a page that has fresh figures to the dump and the log. */
static int keep_record(const struct top_session *session, const struct stallmap_top_page *page,
                       struct stallmap_error *error)
{
    write_log(session, LOG_EVERYTHING, "%s: %zu rows; %s", page->title, page->row_count, page->summary);
    for (size_t i = 0; i < page->note_count; i++)
        write_log(session, LOG_NOTES, "%s", page->notes[i]);
    return session->dump ? stallmap_top_write_page(page, session->dump, error) : 0;
}

static double time_left(const struct top_session *session)
{
    return session->began + session->time_limit - seconds_now();
}

static bool is_over(const struct top_session *session)
{
    return cli_was_signalled() || time_left(session) <= 0 ||
           (session->count && session->refreshes >= session->count);
}

/* Collects, and returns how many milliseconds may pass before anything is due. */
static int collect(const struct top_session *session, double due, struct stallmap_error *error)
{
    int milliseconds = stallmap_top_collect(session->top, error);
    double seconds = fmax(fmin(due - seconds_now(), time_left(session)), 0);
    return (int)fmin(fmin(milliseconds, LONGEST_WAIT_MS), ceil(seconds * 1000));
}

static int run_batch(struct top_session *session, struct stallmap_error *error)
{
    double due = session->began + (session->sysroot ? 0 : session->interval);
    do {
        for (int wait; (wait = collect(session, due, error)) != 0 && !cli_was_signalled();
             poll(NULL, 0, wait))
            if (wait < 0)
                return wait;
        if (cli_was_signalled())
            return 0;
        due = seconds_now() + session->interval;
        session->refreshes++;
        const struct stallmap_top_page *page;
        if (stallmap_top_refresh(session->top, error) < 0 ||
            stallmap_top_write(session->top, session->format, session->out, error) < 0)
            return -error->code;
        if ((session->dump || session->log) && (stallmap_top_show(session->top, NULL, &page, error) < 0 ||
                                                keep_record(session, page, error) < 0))
            return -error->code;
    } while (!is_over(session));
    return 0;
}

static int show(const struct top_session *session, struct screen *screen, struct stallmap_error *error)
{
    struct visited_window *current = current_window(screen);
    struct stallmap_top_view view = current->view;
    view.struct_size = sizeof view;
    view.columns = (unsigned)COLS;
    view.filter = *current->filter ? current->filter : NULL;
    int status = stallmap_top_show(session->top, &view, &screen->page, error);
    if (!status)
        screen_draw(screen);
    return status;
}

static int take_key(const struct top_session *session, struct screen *screen, int key,
                    struct stallmap_error *error)
{
    const char *name = keyname(key);
    write_log(session, LOG_EVERYTHING, "key %s", name ? name : "?");
    if (session->dump && key != KEY_RESIZE)
        fprintf(session->dump, "<-- key %s -->\n\n", name ? name : "?");
    screen_take_key(screen, key);
    return show(session, screen, error);
}

static int interact(struct top_session *session, struct stallmap_error *error)
{
    struct screen screen = {.history = {{.view = {.event = STALLMAP_TOP_CYCLES}}}};
    double due = session->began + session->interval;
    bool pending = false;
    int status = show(session, &screen, error);
    while (!status && !screen.wants_quit && !is_over(session) && !terminal_is_gone()) {
        if (screen.page->pending && !pending)
            due = fmin(due, seconds_now() + FIRST_INTERVAL);
        pending = screen.page->pending;
        int wait = collect(session, due, error), key = wait < 0 ? -1 : terminal_wait_for_key(wait);
        status = wait < 0 ? wait : key >= 0 ? take_key(session, &screen, key, error) : 0;
        if (status || (!screen.wants_refresh && seconds_now() < due))
            continue;
        screen.wants_refresh = pending = false;
        session->refreshes++;
        if (!(status = stallmap_top_refresh(session->top, error)) &&
            !(status = show(session, &screen, error)))
            status = keep_record(session, screen.page, error);
        due = seconds_now() + session->interval;
    }
    return status;
}

static bool open_outputs(struct top_session *session)
{
    if (!cli_can_write(session->output) || !cli_can_write(session->dump_path) ||
        !cli_can_write(session->log_path))
        return false;
    session->out = cli_open_output(session->output, stdout);
    session->dump = cli_open_output(session->dump_path, NULL);
    session->log = cli_open_output(session->log_path, NULL);
    return session->out;
}

static bool close_outputs(const struct top_session *session)
{
    return cli_close_output(session->out, session->output) &&
           (!session->dump || cli_close_output(session->dump, session->dump_path)) &&
           (!session->log || cli_close_output(session->log, session->log_path));
}

static int carry_out(struct top_session *session)
{
    struct stallmap_error error;
    cli_raise_descriptor_limit();
    cli_catch_signals(0);
    if (!session->dry_run && stallmap_top_open(&session->options, &session->top, &error) < 0)
        return cli_fail(STATUS_FAILED, &error);
    if (!open_outputs(session) || (!session->dry_run && !session->batch && !terminal_open("--batch")))
        return STATUS_FAILED;
    session->began = seconds_now();
    int result = session->dry_run
                     ? stallmap_top_write_plan(&session->options, session->format, session->out, &error)
                 : session->batch ? run_batch(session, &error)
                                  : interact(session, &error);
    terminal_close();
    if (result < 0)
        return cli_fail(STATUS_FAILED, &error);
    return close_outputs(session) ? STATUS_OK : STATUS_FAILED;
}

static int run_top(int argc, char **argv)
{
    struct top_session session = {.options = {.struct_size = sizeof session.options},
                                  .interval = 2,
                                  .time_limit = INFINITY,
                                  .log_level = LOG_EVERYTHING};
    read_options(argc, argv, &session);
    session.options.machine = cli_machine(session.sysroot, STATUS_FAILED);
    int status = carry_out(&session);
    stallmap_top_close(session.top);
    return status;
}

CLI_COMMAND(.name = "top", .rank = 70, .summary = "who reads remote memory, live", .run = run_top,
            .help =
                "usage: stallmap top [OPTION...]\n"
                "\n"
                "Shows each process's remote and local memory accesses, and the data behind them.\n"
                "On the screen, ? lists the keys.\n"
                "\n"
                "  --batch              print each interval instead of drawing\n"
                "  --format FORMAT      with --batch: text, or json for one document a line\n"
                "  -o, --output FILE    with --batch: write there\n"
                "  --interval SECONDS   between refreshes; 2 by default\n"
                "  --count N            stop after N refreshes\n"
                "  -t SECONDS           stop after this long\n"
                "  -p, --pid PID        only this process; with --batch, also its threads and data\n"
                "  -s PRECISION         how often to sample: normal, high or low\n"
                "  --events A,B,C,D     count these as remote reads, local reads, cycles and instructions\n"
                "  -d FILE              copy every screen to this file\n"
                "  -f FILE              keep a log there\n"
                "  -l LEVEL             what to log: 0 nothing, 1 notes, 2 everything\n"
                "  --sysroot DIR        show a saved machine\n"
                "  --dry-run            print the events that would be opened, and stop\n");
