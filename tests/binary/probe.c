/* binary-probe PATH [PID START END INODE [BUILD-ID]]: answers questions about one binary. Each line of input
 * is a word and up to two numbers, and gets one line of JSON. "stop" runs the binary to its next breakpoint
 * instruction, after which "local", "pointed", "pointee", "site", "holders" and "callers" ask about that
 * moment. */
#include "base/text.h"
#include "base/util.h"
#include "binary/holders/holders.h"

#include <elf.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

static struct binary *binary;
static const char *path;
static pid_t child;
static struct thread_state state;
static uint64_t ip, bias;

static json_t *type_json(const struct type *type, int depth)
{
    static const char *const kinds[] = {"scalar", "struct", "union", "array"};
    if (!type || depth > 6)
        return json_null();
    json_t *members = json_array();
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type_member *member = &type->members[i];
        json_array_append_new(members,
                              json_pack("{sosIsisiso}", "name", json_text(member->name), "offset",
                                        (json_int_t)member->offset, "bit", member->bit_offset, "bits",
                                        member->bit_size, "type", type_json(member->type, depth + 1)));
    }
    return json_pack("{sssosIsoso}", "kind", kinds[type->kind], "name", json_text(type->name), "size",
                     (json_int_t)type->size, "element", type_json(type->element, depth + 1), "members",
                     members);
}

static json_t *variable_json(bool found, const struct variable *variable)
{
    if (!found)
        return json_null();
    return json_pack("{sosIsIsoso}", "name", json_text(variable->name), "start", (json_int_t)variable->start,
                     "size", (json_int_t)variable->size, "section", json_text(variable->section), "type",
                     type_json(variable->type, 0));
}

static json_t *frames_json(uint64_t address, uint64_t call)
{
    struct frame frames[64];
    json_t *list = json_array();
    for (size_t i = 0, count = binary_frames_from(binary, address, call, frames, COUNT_OF(frames)); i < count;
         i++)
        json_array_append_new(list, json_pack("{sososisb}", "function", json_text(frames[i].function), "file",
                                              json_text(frames[i].file), "line", (int)frames[i].line,
                                              "library", frames[i].library));
    return list;
}

static json_t *tail_calls_json(uint64_t return_address, uint64_t callee)
{
    uint64_t jumps[8];
    json_t *list = json_array();
    size_t count = binary_tail_calls(binary, return_address, callee, jumps, COUNT_OF(jumps));
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer((json_int_t)jumps[i]));
    return json_pack("{soso}", "jumps", list, "imported",
                     json_text(binary_called_import(binary, return_address - 1)));
}

static json_t *callers_json(void)
{
    json_t *list = json_array();
    struct thread_state frame = state;
    uint64_t at = ip;
    do
        json_array_append_new(list, frames_json(at, 0));
    while (binary_unwind(binary, at, &frame, &at) && at && (at -= bias + 1));
    return list;
}

/* Stopped in the allocator: the callers, and the block's type. */
static json_t *site_json(void)
{
    struct thread_state frame = state;
    const struct type *type = NULL;
    bool handed_block = true;
    json_t *frames = json_array();
    for (uint64_t at = ip, callee = 0, calls[8]; binary_unwind(binary, at, &frame, &at) && at; callee = at) {
        at -= bias + 1;
        size_t count = binary_tail_calls(binary, at + 1, callee, calls, COUNT_OF(calls) - 1);
        calls[count++] = at;
        for (size_t i = 0; i < count; i++) {
            json_array_append_new(frames, frames_json(calls[i], 0));
            if (!type)
                type = handed_block ? binary_allocated_type(binary, calls[i], &handed_block)
                                    : binary_container_type(binary, calls[i]);
        }
    }
    return json_pack("{soso}", "frames", frames, "type", type_json(type, 0));
}

/* Stopped in the allocator: the variables that will hold the block. */
static json_t *holders_json(void)
{
    struct thread_state frame = state;
    struct allocating_call calls[64];
    size_t count = 0;
    for (uint64_t at = ip, callee = 0, jumps[8];
         count + COUNT_OF(jumps) < COUNT_OF(calls) && binary_unwind(binary, at, &frame, &at); callee = at) {
        at -= bias + 1;
        size_t jump_count = binary_tail_calls(binary, at + 1, callee, jumps, COUNT_OF(jumps));
        for (size_t i = 0; i <= jump_count; i++)
            calls[count++] = (struct allocating_call){binary, i < jump_count ? jumps[i] : at};
    }
    struct holder_finder finder = {0};
    struct holders found = holders_of_allocation(&finder, calls, count);
    json_t *list = json_array();
    for (size_t i = 0; i < found.count; i++)
        json_array_append_new(list, json_text(found.items[i].expression));
    holder_finder_clear(&finder);
    return list;
}

static void find_bias(void)
{
    char line[8192];
    snprintf(line, sizeof line, "/proc/%d/maps", child);
    FILE *maps = fopen(line, "re");
    while (maps && fgets(line, sizeof line, maps)) {
        const char *executable = strstr(line, " r-xp ");
        if (executable && strstr(line, path))
            binary_bias(binary, strtoull(line, NULL, 16), strtoull(executable + 6, NULL, 16), &bias);
    }
    if (maps)
        fclose(maps);
}

static json_t *stop_json(void)
{
    int status;
    if (!child) {
        if (!(child = fork())) {
            ptrace(PTRACE_TRACEME, 0, 0, 0);
            execl(path, path, NULL);
            _exit(127);
        }
        waitpid(child, &status, 0);
        ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL);
        find_bias();
    }
    struct user_regs_struct r;
    if (ptrace(PTRACE_CONT, child, 0, 0) < 0 || waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status) ||
        ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &(struct iovec){&r, sizeof r}) < 0)
        return json_null();
#ifdef __x86_64__
    enum { RED_ZONE = 128 };
    static uint8_t stack[8192];
    state = (struct thread_state){.registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                                r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
                                  .known = 0xffff,
                                  .thread_pointer = r.fs_base,
                                  .stack_address = r.rsp - RED_ZONE,
                                  .stack = stack};
    ip = r.rip - 1 - bias;
    for (; state.stack_size < sizeof stack; state.stack_size += 8) {
        long word = ptrace(PTRACE_PEEKDATA, child, state.stack_address + state.stack_size, 0);
        memcpy(stack + state.stack_size, &word, sizeof word);
    }
#endif
    int64_t tls = 0;
    binary_own_tls_offset(binary, &tls);
    return json_pack("{sIsIsIsI}", "first", (json_int_t)state.registers[0], "second",
                     (json_int_t)state.registers[1], "bias", (json_int_t)bias, "tls",
                     (json_int_t)state.thread_pointer + tls);
}

static json_t *answer(const char *word, const uint64_t *n)
{
    static const char *const states[] = {"none", "symbols", "damaged", "full"};
    struct variable variable;
    if (!strcmp(word, "state"))
        return json_pack("{sssi}", "debug", states[binary_debug_state(binary)], "architecture",
                         binary_architecture(binary));
    if (!strcmp(word, "obstacle"))
        return json_text(binary_debug_obstacle(binary));
    if (!strcmp(word, "frames"))
        return frames_json(n[0], n[1]);
    if (!strcmp(word, "instruction")) {
        char text[128];
        struct routine *routine = binary_routine(binary, n[0]);
        return json_integer(routine ? (json_int_t)routine_describe(routine, n[0], text, sizeof text) : 0);
    }
    if (!strcmp(word, "tail"))
        return tail_calls_json(n[0], n[1]);
    if (!strcmp(word, "global"))
        return variable_json(binary_global(binary, n[0], &variable), &variable);
    if (!strcmp(word, "tls"))
        return variable_json(binary_thread_local(binary, n[0], &variable), &variable);
    if (!strcmp(word, "allocated")) {
        bool passed_on;
        const struct type *type = binary_allocated_type(binary, n[0], &passed_on);
        return json_pack("{sosb}", "type", type_json(type, 0), "passed_on", passed_on);
    }
    if (!strcmp(word, "keeping")) {
        static const char *const keepings[] = {"not kept", "kept", "chunk"};
        return json_string(keepings[binary_block_keeping(binary, n[0])]);
    }
    if (!strcmp(word, "stop"))
        return stop_json();
    if (!strcmp(word, "site"))
        return site_json();
    if (!strcmp(word, "holders"))
        return holders_json();
    if (!strcmp(word, "callers"))
        return callers_json();
    if (!strcmp(word, "local"))
        return variable_json(binary_local(binary, ip, &state, n[0], &variable), &variable);
    if (!strcmp(word, "pointee"))
        return variable_json(binary_pointee(binary, ip, &state, n[0], &variable), &variable);
    if (!strcmp(word, "pointed"))
        return type_json(binary_pointed_type(binary, ip, &state, n[0], n[1]), 0);
    exit(2);
}

static void print(json_t *value)
{
    json_dumpf(value, stdout, JSON_ENCODE_ANY);
    json_decref(value);
    putchar('\n');
    fflush(stdout);
}

int main(int argc, char **argv)
{
    uint8_t id[64];
    struct binary_request request = {.path = path = argv[1], .build_id = id};
    if (argc > 5) {
        request.pid = (pid_t)strtol(argv[2], NULL, 0);
        request.start = strtoull(argv[3], NULL, 0);
        request.end = strtoull(argv[4], NULL, 0);
        request.inode = strtoull(argv[5], NULL, 0);
    }
    for (const char *digits = argc > 6 ? argv[6] : ""; *digits && request.build_id_size < sizeof id;
         digits += 2)
        id[request.build_id_size++] = (uint8_t)strtoul((char[]){digits[0], digits[1], 0}, NULL, 16);
    print(json_integer(binary_open(&request, &binary, NULL)));
    for (char line[256]; binary && fgets(line, sizeof line, stdin);) {
        char *rest = line + strcspn(line, " \n");
        uint64_t numbers[2];
        *rest++ = 0;
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            numbers[i] = strtoull(rest, &rest, 0);
        print(answer(line, numbers));
    }
    binary_close(binary);
    return 0;
}
