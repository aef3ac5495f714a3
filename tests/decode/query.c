/* decode_query x86-64|arm64 FILE START: decodes the raw code in FILE and answers one question a line, in
 * JSON.
 *
 *     before|at|bare|call|exits IP [NUMBER=VALUE] [flags=V] [thread=V] [bias=V] [stack=ADDRESS] [word=V]...
 *
 * NUMBER is a register's, each `word` extends the stack, and `bare` asks without a thread state.
 * `decode_query landing` says where timer samples land. */
#include "base/util.h"
#include "binary/access.h"

#include <inttypes.h>
#include <stdio.h>

struct question {
    struct thread_state state;
    uint64_t bias, words[64];
};

static void set(struct question *question, const char *name, uint64_t value)
{
    struct thread_state *state = &question->state;
    if (!strcmp(name, "flags")) {
        state->flags = value;
        state->flags_known = true;
    } else if (!strcmp(name, "thread")) {
        state->thread_pointer = value;
    } else if (!strcmp(name, "bias")) {
        question->bias = value;
    } else if (!strcmp(name, "stack")) {
        state->stack_address = value;
        state->stack = (const uint8_t *)question->words;
    } else if (!strcmp(name, "word")) {
        question->words[state->stack_size / 8] = value;
        state->stack_size += 8;
    } else {
        unsigned long number = strtoul(name, NULL, 10);
        state->registers[number] = value;
        state->known |= 1u << number;
    }
}

static void print_access(struct routine *routine, uint64_t ip, struct access access)
{
    static const char *const outcomes[] = {"none", "doubt", "overwritten", "base", "exact"};
    char text[128];
    size_t length = routine_describe(routine, ip, text, sizeof text);
    printf("{\"outcome\": \"%s\", \"instruction\": %" PRIu64 ", \"address\": %" PRIu64 ", \"size\": %u, "
           "\"mode\": \"%s%s%s\", \"thread_relative\": %d, \"destination\": %" PRIu64 ", "
           "\"displacement\": %" PRId64 ", \"unroll\": [%u, %u], \"text\": \"%s\", \"length\": %zu}\n",
           outcomes[access.outcome], access.instruction, access.address, access.size, access.read ? "r" : "",
           access.write ? "w" : "", access.locked ? "l" : "", access.thread_relative,
           access.has_destination ? access.destination : 0, access.displacement, access.unroll_count,
           access.unroll_spacing, text, length);
}

static void print_transfers(const struct transfer *transfers, size_t count)
{
    printf("[");
    for (size_t i = 0; i < count; i++)
        printf("%s[%" PRIu64 ", %" PRIu64 ", %d]", i ? ", " : "", transfers[i].instruction,
               transfers[i].target, transfers[i].through_slot);
    printf("]\n");
}

static void answer(struct routine *routine, char *line)
{
    struct question question = {0};
    const char *verb = strsep(&line, " ");
    uint64_t ip = strtoull(strsep(&line, " "), NULL, 0);
    while (line) {
        const char *name = strsep(&line, "=");
        set(&question, name, strtoull(strsep(&line, " "), NULL, 0));
    }
    static struct transfer transfers[1024];
    if (!strcmp(verb, "before"))
        print_access(routine, ip, routine_access_before(routine, ip, &question.state, question.bias));
    else if (!strcmp(verb, "call"))
        print_transfers(transfers, routine_call_before(routine, ip, transfers));
    else if (!strcmp(verb, "exits"))
        print_transfers(transfers,
                        MIN(routine_exits(routine, transfers, COUNT_OF(transfers)), COUNT_OF(transfers)));
    else
        print_access(
            routine, ip,
            routine_access_at(routine, ip, strcmp(verb, "bare") ? &question.state : NULL, question.bias));
}

int main(int argc, char **argv)
{
    if (argc == 2)
        return puts((const char *[]){"after", "on", "unclear"}[measure_sample_landing()]) < 0;
    static uint8_t bytes[4 << 20];
    FILE *file = argc == 4 ? fopen(argv[2], "rb") : NULL;
    if (!file)
        return 2;
    struct code code = {strtoull(argv[3], NULL, 0), bytes, fread(bytes, 1, sizeof bytes, file)};
    fclose(file);
    struct routine *routine = routine_decode(!strcmp(argv[1], "x86-64")  ? ARCHITECTURE_X86_64
                                             : !strcmp(argv[1], "arm64") ? ARCHITECTURE_ARM64
                                                                         : ARCHITECTURE_OTHER,
                                             code);
    for (char line[4096]; fgets(line, sizeof line, stdin);)
        answer(routine, line);
    routine_free(routine);
    return 0;
}
