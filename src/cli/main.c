#include "cli.h"

#include <stdlib.h>
#include <string.h>

extern const struct cli_command *__start_cli_commands[], *__stop_cli_commands[];

static int by_rank(const void *a, const void *b)
{
    return (*(const struct cli_command *const *)a)->rank - (*(const struct cli_command *const *)b)->rank;
}

static void print_help(FILE *out)
{
    size_t count = (size_t)(__stop_cli_commands - __start_cli_commands);
    qsort(__start_cli_commands, count, sizeof *__start_cli_commands, by_rank);
    fputs("stallmap shows which data a program waits for.\n\nusage: stallmap COMMAND [OPTION...]\n\n", out);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "  %-10s %s\n", __start_cli_commands[i]->name, __start_cli_commands[i]->summary);
    fputs("\nStart with `stallmap run -- ./program`. `stallmap COMMAND --help` lists a command's options.\n",
          out);
}

static const struct cli_command *find_command(const char *name)
{
    for (const struct cli_command **command = __start_cli_commands; command != __stop_cli_commands; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    if (strchr(name, '/'))
        cli_usage_error("to profile a program, write `stallmap run -- %s`", name);
    cli_usage_error("there is no command '%s'", name);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    cli_survive_size_limit();
    bool wants_help =
        strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
    if (!wants_help && strcmp(argv[1], "--version") != 0) {
        cli_current = find_command(argv[1]);
        return cli_current->run(argc - 1, argv + 1);
    }
    if (!wants_help)
        printf("stallmap %s\n", stallmap_version());
    else if (argc == 2)
        print_help(stdout);
    else
        fputs(find_command(argv[2])->help, stdout);
    return cli_close_output(stdout, NULL) ? STATUS_OK : STATUS_FAILED;
}
