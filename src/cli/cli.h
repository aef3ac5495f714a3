/* What the commands share. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <getopt.h>
#include <stallmap/command.h>
#include <stallmap/machine.h>
#include <time.h>

enum exit_status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_OVER_LIMIT = 3, /* diff --fail-on */
    /* For commands that run one of the user's, as env does. */
    STATUS_OWN_FAILURE = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

struct cli_command {
    const char *name;
    int rank;                          /* its place in the help */
    const char *summary;               /* half a line */
    const char *help;                  /* begins "usage: " */
    int (*run)(int argc, char **argv); /* argv[0] is the command's name */
};

/* Each command's file declares itself with this; the linker gathers the list. */
#define CLI_COMMAND(...)                                                                                     \
    static const struct cli_command this_command = {__VA_ARGS__};                                            \
    __attribute__((used, section("cli_commands"))) static const struct cli_command *listed = &this_command

extern const struct cli_command *cli_current;

/* Prints "stallmap: MESSAGE" on stderr, made safe for a terminal. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Says the error and returns `status`. */
int cli_fail(int status, const struct stallmap_error *error);
/* Says what is wrong with the command line and exits with STATUS_USAGE. */
_Noreturn void cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

enum { EACH_OPERAND = 1 }; /* as the first option's letter: it takes the operands, in their order */

/* An option, and where it goes: one of the pointers is set. */
struct cli_option {
    const char *name; /* NULL if it has only a letter */
    char letter;
    bool *flag;
    uint32_t *bits; /* gains those of `most` */
    const char **text;
    const char **list; /* each use is appended; it has room for `most` and a NULL */
    double *seconds;   /* at least `least` milliseconds */
    void *number;      /* from `least` to `most`, or the index of one of `words` */
    size_t size;
    long long least, most;
    const char *const *words;
    void (*take)(void *context); /* reads optarg */
    void *context;
    bool once;
    enum { VALUE_AS_USUAL, VALUE_NONE, VALUE_OPTIONAL } value;
};

extern const char *const cli_formats[];

#define INTEGER(variable, from, to)                                                                          \
    .number = &(variable), .size = sizeof(variable), .least = (from), .most = (to)
#define BIT(variable, bit) .bits = &(variable), .most = (bit)
#define CHOICE(variable, list) INTEGER(variable, 0, sizeof(list) / sizeof *(list)-1), .words = (list)
#define FORMAT(variable, last) INTEGER(variable, 0, last), .words = cli_formats

/* Reads the options, which end in a zeroed one, and returns the operands. Answers -h and --help, and exits on
 * a bad option. With `stop_at_operand`, what follows the first operand belongs to the user's command. */
char **cli_read_options(int argc, char **argv, bool stop_at_operand, const struct cli_option *options);
/* Opens the machine, for the rest of the process. Says why and exits with `status` on failure. */
const struct stallmap_machine *cli_machine(const char *sysroot, int status);

/* These exit with a usage error that names `option`. Words match in any letter case. */
long long cli_integer(const char *option, const char *text, long long least, long long most);
size_t cli_choice(const char *option, const char *text, const char *const *words, size_t count);

/* Opens `path` for writing; "-" is stdout, and NULL is `fallback`. Says why and returns NULL on failure. */
FILE *cli_open_output(const char *path, FILE *fallback);
/* Whether both name one regular file. Either may be NULL. */
bool cli_same_file(const char *a, const char *b);
/* Exits with a usage error if -o names the input. Either may be NULL. */
void cli_protect_input(const char *input, const char *output);
/* Whether cli_open_output will work later, without emptying the file. Says why if not. */
bool cli_can_write(const char *path);
/* Says why and returns false if anything could not be written. */
bool cli_close_output(FILE *out, const char *path);
/* The same, after a library call that wrote to `out` gave `result`. */
bool cli_finish_output(FILE *out, const char *path, int result, const struct stallmap_error *error);

/* From now on no signal that can be caught ends us, except for our own faults. With a `child`, those that
 * were sent to us alone go on to it; with 0 they are only noted. Call it after the child is prepared. */
void cli_catch_signals(pid_t child);
bool cli_was_signalled(void);
/* Makes a write past `ulimit -f` fail, where it would end us. */
void cli_survive_size_limit(void);
/* Thousands of counters need more than the usual soft limit. Call it after the child is prepared. */
void cli_raise_descriptor_limit(void);
/* The status for a failed stallmap_command_start. */
int cli_start_status(const struct stallmap_error *error);
/* Ends as the child ended: returns its status, or dies of its signal. */
int cli_end_like(int wait_status);

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
