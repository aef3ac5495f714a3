/* Reads the command line. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { OPTIONS_MAX = 64, FIRST_LONG = 256 };

const char *const cli_formats[] = {"text", "json", "csv", "html", "pprof", "folded"};

long long cli_integer(const char *option, const char *text, long long least, long long most)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (end == text || *end || errno || value < least || value > most)
        cli_usage_error("%s takes a whole number from %lld to %lld, not '%s'", option, least, most, text);
    return value;
}

static double read_seconds(const char *option, const char *text)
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

static void take_value(const struct cli_option *option, const char *name)
{
    if (option->flag) {
        *option->flag = true;
    } else if (option->bits) {
        *option->bits |= (uint32_t)option->most;
    } else if (option->text) {
        if (option->once && *option->text)
            cli_usage_error("%s can be given once", name);
        *option->text = optarg ? optarg : "";
    } else if (option->list) {
        long long count = 0;
        while (option->list[count])
            count++;
        if (count == option->most)
            cli_usage_error("%s can be given %lld times at most", name, count);
        option->list[count] = optarg;
    } else if (option->seconds) {
        if ((*option->seconds = read_seconds(name, optarg)) < (double)option->least / 1000)
            cli_usage_error("%s takes at least %g seconds", name, (double)option->least / 1000);
    } else if (option->number) {
        long long value = option->words
                              ? (long long)cli_choice(name, optarg, option->words, (size_t)option->most + 1)
                              : cli_integer(name, optarg, option->least, option->most);
        memcpy(option->number, &value, option->size);
    } else {
        option->take(option->context);
    }
}

static int value_mode(const struct cli_option *option)
{
    if (option->flag || option->bits || option->value == VALUE_NONE)
        return no_argument;
    return option->value == VALUE_OPTIONAL ? optional_argument : required_argument;
}

/* getopt takes any unique beginning of a name, and tells an ambiguous one from an unknown one only by
 * printing. */
static _Noreturn void refuse_long_option(const char *word, const struct option *options)
{
    int length = (int)strcspn(word, "=");
    const char *first = NULL;
    for (; options->name; options++) {
        if (strncmp(options->name, word + 2, (size_t)length - 2) != 0)
            continue;
        if (first)
            cli_usage_error("%.*s could be --%s or --%s", length, word, first, options->name);
        first = options->name;
    }
    cli_usage_error("there is no option %.*s", length, word);
}

/* `word` is the argument that getopt last finished. */
static _Noreturn void refuse_option(const char *word, const struct option *options)
{
    if (optopt == 'h' || strcmp(word, "--help") == 0) {
        fputs(cli_current->help, stdout);
        exit(STATUS_OK);
    }
    if (optopt >= FIRST_LONG)
        cli_usage_error("%.*s takes no value", (int)strcspn(word, "="), word);
    if (optopt)
        cli_usage_error("there is no option -%c", optopt);
    refuse_long_option(word, options);
}

char **cli_read_options(int argc, char **argv, bool stop_at_operand, const struct cli_option *options)
{
    struct option named[OPTIONS_MAX + 1] = {{0}}, *next = named;
    /* The colon makes getopt silent, and tells a missing value from an unknown option. */
    char letters[2 * OPTIONS_MAX + 3];
    char *end = stpcpy(letters, stop_at_operand ? "+:" : options->letter == EACH_OPERAND ? "-:" : ":");
    for (int i = 0; options[i].name || options[i].letter; i++) {
        if (options[i].name)
            *next++ = (struct option){options[i].name, value_mode(&options[i]), NULL, FIRST_LONG + i};
        if (options[i].letter > EACH_OPERAND)
            end += sprintf(end, "%c%s", options[i].letter, value_mode(&options[i]) == no_argument ? "" : ":");
    }
    for (int found; (found = getopt_long(argc, argv, letters, named, NULL)) != -1;) {
        if (found == ':')
            cli_usage_error("%s needs a value", argv[optind - 1]);
        if (found == '?')
            refuse_option(argv[optind - 1], named);
        const struct cli_option *option = options;
        char name[64];
        if (found >= FIRST_LONG) {
            option += found - FIRST_LONG;
            snprintf(name, sizeof name, "--%s", option->name);
        } else {
            while (option->letter != found)
                option++;
            snprintf(name, sizeof name, "-%c", found);
        }
        take_value(option, name);
    }
    return argv + optind;
}

const struct stallmap_machine *cli_machine(const char *sysroot, int status)
{
    static struct stallmap_machine *machine;
    struct stallmap_error error;
    if (stallmap_machine_open(sysroot, &machine, &error) < 0)
        exit(cli_fail(status, &error));
    return machine;
}
