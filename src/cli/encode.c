#include "cli.h"
#include "names.h"

#include <errno.h>
#include <string.h>

enum { LONGEST_LINE = 1 << 16 };

static const char help[] =
    "usage: stallmap encode [OPTION...] EVENT...\n"
    "\n"
    "Shows what perf_event_open takes for each event, and which source knew the name.\n"
    "The EVENT - reads names from standard input, one list to a line.\n"
    "\n"
    "  cycles:u   r1d1   cpu/event=0xd1,umask=1/k   {a,b}:u   mem:0x1000/8:w\n"
    "  remote-dram   MEM_LOAD_RETIRED.L3_MISS:pp   tmt::ICACHE:MISSES:c=1\n"
    "\n" NAME_OPTIONS_HELP;

static bool encode_input(struct stallmap_events *events, struct stallmap_encodings **encodings)
{
    static char line[LONGEST_LINE + 2];
    bool all_known = true;
    for (size_t number = 1; fgets(line, sizeof line, stdin); number++) {
        struct stallmap_error error;
        if (!strchr(line, '\n') && !feof(stdin)) {
            cli_say("line %zu is longer than 64 KiB, or is not UTF-8 text", number);
            return false;
        }
        char *text = line + (strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
        text += strspn(text, " \t\r\n");
        text[strcspn(text, "\n")] = '\0';
        if (*text && *text != '#' && stallmap_events_encode(events, text, encodings, &error) < 0) {
            cli_say("line %zu: %s", number, error.message);
            all_known = false;
        }
    }
    if (ferror(stdin))
        cli_say("cannot read standard input: %s", strerror(errno));
    return all_known && !ferror(stdin);
}

/* A bad name does not cost the others their answers. */
static int encode_all(struct stallmap_events *events, enum stallmap_format format, char **operands)
{
    struct stallmap_encodings *encodings = NULL;
    struct stallmap_error error;
    int status = STATUS_OK;
    if (!*operands)
        cli_usage_error("name an event, or - for standard input");
    for (; *operands; operands++) {
        if (strcmp(*operands, "-") == 0)
            status = encode_input(events, &encodings) ? status : STATUS_FAILED;
        else if (stallmap_events_encode(events, *operands, &encodings, &error) < 0)
            status = cli_fail(STATUS_FAILED, &error);
    }
    if (stallmap_encodings_write(encodings, format, stdout, &error) < 0)
        status = cli_fail(STATUS_FAILED, &error);
    stallmap_encodings_free(encodings);
    return status;
}

static int encode(int argc, char **argv)
{
    return with_event_names(argc, argv, encode_all);
}

CLI_COMMAND("encode", 61, "show how an event name is encoded", help, encode);
