/* Messages and output files. */
#include "cli.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const struct cli_command *cli_current;

static void say(const char *format, va_list arguments)
{
    char raw[4096], safe[4096];
    vsnprintf(raw, sizeof raw, format, arguments);
    fprintf(stderr, "stallmap: %s", stallmap_printable(raw, safe, sizeof safe));
}

void cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

int cli_fail(int status, const struct stallmap_error *error)
{
    cli_say("%s", error->message);
    return status;
}

void cli_usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    fprintf(stderr, " (see `stallmap %s%s--help`)\n", cli_current ? cli_current->name : "",
            cli_current ? " " : "");
    exit(STATUS_USAGE);
}

static bool names_file(const char *path)
{
    return path && strcmp(path, "-") != 0;
}

static void say_write_failure(const char *path, int cause)
{
    cli_say("cannot write %s: %s", names_file(path) ? path : "the output", strerror(cause));
}

static FILE *open_file(const char *path, const char *mode)
{
    FILE *out = fopen(path, mode);
    if (!out)
        say_write_failure(path, errno);
    return out;
}

FILE *cli_open_output(const char *path, FILE *fallback)
{
    return names_file(path) ? open_file(path, "we") : path ? stdout : fallback;
}

bool cli_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return names_file(a) && names_file(b) && stat(a, &first) == 0 && stat(b, &second) == 0 &&
           S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

void cli_protect_input(const char *input, const char *output)
{
    if (cli_same_file(input, output))
        cli_usage_error("-o would overwrite the input %s", input);
}

bool cli_can_write(const char *path)
{
    /* Opening and closing a named pipe would end its reader. */
    struct stat file;
    if (!names_file(path) || (stat(path, &file) == 0 && S_ISFIFO(file.st_mode)))
        return true;
    FILE *out = open_file(path, "ae");
    return out && fclose(out) == 0;
}

bool cli_close_output(FILE *out, const char *path)
{
    bool failed = ferror(out);
    failed |= (names_file(path) ? fclose(out) : fflush(out)) != 0;
    if (failed)
        say_write_failure(path, errno);
    return !failed;
}

bool cli_finish_output(FILE *out, const char *path, int result, const struct stallmap_error *error)
{
    if (result >= 0)
        return cli_close_output(out, path);
    if (ferror(out))
        say_write_failure(path, error->code);
    else
        cli_say("%s", error->message);
    if (names_file(path))
        fclose(out);
    return false;
}
