#include "reporting.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { VIEWS_MAX = 32, BAR_WIDTH = 30 };

void take_view(void *options)
{
    const char *names[VIEWS_MAX];
    size_t count = 0;
    while (count < VIEWS_MAX && (names[count] = stallmap_view_name((enum stallmap_view)count)))
        count++;
    ((struct stallmap_report_options *)options)->view =
        (enum stallmap_view)cli_choice("--by", optarg, names, count);
}

void take_rows(void *options)
{
    ((struct stallmap_report_options *)options)->rows =
        (size_t)cli_integer("--top", optarg, 0, INT_MAX) ?: SIZE_MAX;
}

uint32_t terminal_columns(FILE *out)
{
    struct winsize size;
    long asked = strtol(getenv("COLUMNS") ?: "", NULL, 10);
    if (ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col)
        return size.ws_col;
    return asked > 0 && asked <= UINT16_MAX ? (uint32_t)asked : 0;
}

void show_status(const char *format, ...)
{
    static bool showing;
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* A job in the background must not write over the prompt. */
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if ((!*text && !showing) || !isatty(STDERR_FILENO) || (foreground >= 0 && foreground != getpgrp()))
        return;
    uint32_t columns = terminal_columns(stderr);
    showing = *text;
    /* The cursor goes back to the start, so that the program's own output replaces the line. */
    fprintf(stderr, "\r%.*s\033[K\r", (int)(columns ? columns - 1 : sizeof text), text);
}

struct progress {
    uint64_t total, finished;
    double next_drawing;
};

static void draw_progress(void *context, uint64_t bytes_read)
{
    struct progress *progress = context;
    uint64_t done = progress->finished + bytes_read;
    if (done > progress->total || !done || seconds_now() < progress->next_drawing)
        return;
    progress->next_drawing = seconds_now() + 0.1;
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '#', done * BAR_WIDTH / progress->total);
    show_status("stallmap: reading [%-*s] %d%%", BAR_WIDTH, bar, (int)(done * 100 / progress->total));
}

static uint64_t size_of(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? (uint64_t)file.st_size : 0;
}

static int add_files(struct stallmap_profile *profile, char *const *paths, size_t count,
                     struct progress *progress, struct stallmap_error *error)
{
    for (size_t i = 0; i < count; i++)
        progress->total += size_of(paths[i]);
    for (size_t i = 0; i < count; i++) {
        const char *path = strcmp(paths[i], "-") == 0 ? "/dev/stdin" : paths[i];
        if (stallmap_profile_add_file(profile, path, error) < 0)
            return -1;
        progress->finished += size_of(paths[i]);
    }
    return stallmap_profile_finish(profile, error);
}

void say_warnings(const struct stallmap_profile *profile)
{
    const char *warning;
    for (size_t i = 0; (warning = stallmap_profile_warning(profile, i)); i++)
        cli_say("%s", warning);
}

struct stallmap_profile *load_profile(char *const *paths, size_t count,
                                      struct stallmap_profile_options options)
{
    struct progress progress = {.next_drawing = seconds_now() + 0.3};
    options.struct_size = sizeof options;
    options.progress = draw_progress;
    options.context = &progress;
    struct stallmap_profile *profile = NULL;
    struct stallmap_error error;
    bool loaded = stallmap_profile_new(&options, &profile, &error) == 0 &&
                  add_files(profile, paths, count, &progress, &error) == 0;
    show_status("%s", "");
    if (!loaded) {
        cli_fail(STATUS_FAILED, &error);
        stallmap_profile_free(profile);
        return NULL;
    }
    say_warnings(profile);
    return profile;
}
