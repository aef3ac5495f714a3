#include "cli/cli.h"

extern const char licence_text[];

static int print_licences(int argc, char **argv)
{
    if (*cli_read_options(argc, argv, false, (const struct cli_option[]){{0}}))
        cli_usage_error("it takes no arguments");
    fputs(licence_text, stdout);
    return cli_close_output(stdout, NULL) ? STATUS_OK : STATUS_FAILED;
}

CLI_COMMAND(
    "licences", 1000, "list the libraries in this file, with their licences",
    "usage: stallmap licences\n\nLists the libraries that are linked into this file, with their licences.\n",
    print_licences);
