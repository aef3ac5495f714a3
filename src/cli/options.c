/* Reads option values. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

int cli_next_option(int argc, char **argv, const char *short_options, const struct option *options)
{
    /* A leading colon makes getopt silent, and tells a missing value from an unknown option. */
    char quiet[128];
    int mode = (int)strspn(short_options, "+-");
    snprintf(quiet, sizeof quiet, "%.*s:%s", mode, short_options, short_options + mode);
    int option = getopt_long(argc, argv, quiet, options, NULL);
    if (option == ':')
        cli_usage_error("%s needs a value", argv[optind - 1]);
    if (option != '?')
        return option;
    if (optopt == 'h' || strcmp(argv[optind - 1], "--help") == 0) {
        fputs(cli_current->help, stdout);
        exit(STATUS_OK);
    }
    if (optopt && strncmp(argv[optind - 1], "--", 2) != 0)
        cli_usage_error("there is no option -%c", optopt);
    cli_usage_error("there is no option %s", argv[optind - 1]);
}

long long cli_integer(const char *option, const char *text, long long least, long long most)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (end == text || *end || errno || value < least || value > most)
        cli_usage_error("%s takes a whole number from %lld to %lld, not '%s'", option, least, most, text);
    return value;
}

double cli_seconds(const char *option, const char *text)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= 0 && value <= 1e9))
        cli_usage_error("%s takes seconds, such as 2 or 0.5, not '%s'", option, text);
    return value;
}

size_t cli_choice(const char *option, const char *text, const char *const *words, size_t count)
{
    char list[512] = "";
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(text, words[i]) == 0)
            return i;
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", !i ? "" : i + 1 < count ? ", " : " or ", words[i]);
    }
    cli_usage_error("%s takes %s, not '%s'", option, list, text);
}

enum stallmap_format cli_format(const char *text, enum stallmap_format last)
{
    static const char *const names[] = {"text", "json", "csv", "html", "pprof", "folded"};
    return (enum stallmap_format)cli_choice("--format", text, names, (size_t)last + 1);
}
