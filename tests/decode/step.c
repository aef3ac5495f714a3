/* decode_step LIMIT COMMAND...: single-steps an x86-64 program for at most LIMIT instructions, from the
 * SIGSTOP that it raises if LIMIT is negative. It notes each address before the step, and holds the decoder's
 * answer after the step against that. Prints the wrong answers, then the counts in JSON. */
#include "base/util.h"
#include "binary/binary.h"

#include <Zydis/Zydis.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

struct module {
    uint64_t start, end, bias;
    struct binary *binary;
};

/* One instruction as it really ran. */
struct executed {
    uint64_t ip, address;
    bool touches, branches, idle_repeat;
};

static pid_t child;
static struct module modules[64];
static size_t module_count;
static unsigned long outcomes[ACCESS_EXACT + 1], wrong;

static void read_child(uint64_t address, void *into, size_t size, size_t *got)
{
    ssize_t read =
        process_vm_readv(child, &(struct iovec){into, size}, 1, &(struct iovec){(void *)address, size}, 1, 0);
    *got = read < 0 ? 0 : (size_t)read;
}

static const struct module *module_at(uint64_t ip)
{
    for (size_t i = 0; i < module_count; i++)
        if (ip >= modules[i].start && ip < modules[i].end)
            return &modules[i];
    char line[4096], path[4096] = "";
    snprintf(line, sizeof line, "/proc/%d/maps", child);
    FILE *maps = fopen(line, "r");
    struct module *module = &modules[module_count++];
    uint64_t offset = 0;
    while (fgets(line, sizeof line, maps) && !(ip >= module->start && ip < module->end))
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %*s %4095s", &module->start, &module->end,
               &offset, path);
    fclose(maps);
    struct stallmap_error error;
    if (binary_open(&(struct binary_request){.path = path}, &module->binary, &error) == 0)
        binary_bias(module->binary, module->start, offset, &module->bias);
    return module;
}

static uint64_t operand_address(const ZydisDecodedInstruction *is, const ZydisDecodedOperand *operand,
                                const struct user_regs_struct *r)
{
    const uint64_t values[] = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
                               r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    static ZydisRegisterContext context;
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        context.values[ZYDIS_REGISTER_RAX + i] = values[i];
        context.values[ZYDIS_REGISTER_EAX + i] = (uint32_t)values[i];
    }
    ZyanU64 address = 0;
    ZydisCalcAbsoluteAddressEx(is, operand, r->rip, &context, &address);
    bool pushes = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                  (is->meta.category == ZYDIS_CATEGORY_PUSH || is->meta.category == ZYDIS_CATEGORY_CALL);
    return address + (operand->mem.segment == ZYDIS_REGISTER_FS ? r->fs_base : 0) - (pushes ? 8 : 0);
}

static struct executed about_to_run(const struct user_regs_struct *registers)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size;
    read_child(registers->rip, bytes, sizeof bytes, &size);
    ZydisDisassembledInstruction next;
    if (ZYAN_FAILED(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, registers->rip, bytes, size, &next)))
        abort();
    struct executed executed = {.ip = registers->rip,
                                .branches = next.info.meta.category == ZYDIS_CATEGORY_COND_BR,
                                .idle_repeat =
                                    next.info.attributes & ZYDIS_ATTRIB_HAS_REP && !registers->rcx};
    for (unsigned i = 0; i < next.info.operand_count && next.info.mnemonic != ZYDIS_MNEMONIC_NOP; i++) {
        const ZydisDecodedOperand *operand = &next.operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM)
            continue;
        if (!executed.touches || operand->mem.base == ZYDIS_REGISTER_RSI)
            executed.address = operand_address(&next.info, operand, registers);
        executed.touches = true;
    }
    return executed;
}

static struct thread_state state_of(const struct user_regs_struct *r)
{
    static uint8_t stack[512];
    size_t size;
    read_child(r->rsp, stack, sizeof stack, &size);
    return (struct thread_state){
        .registers = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9, r->r10,
                      r->r11, r->r12, r->r13, r->r14, r->r15},
        .known = 0xffff,
        .flags_known = true,
        .flags = r->eflags,
        .thread_pointer = r->fs_base,
        .stack_address = r->rsp,
        .stack = stack,
        .stack_size = (uint32_t)size,
    };
}

static bool agrees(struct access access, uint64_t bias, const struct executed *executed)
{
    if (access.outcome == ACCESS_IN_DOUBT)
        return true;
    if (access.outcome == ACCESS_NONE)
        return !executed->touches;
    if (access.outcome == ACCESS_EXACT)
        return executed->touches && (access.address == executed->address || executed->idle_repeat);
    return access.instruction + bias == executed->ip;
}

static void complain(const char *call, struct routine *routine, uint64_t ip, struct access access)
{
    char text[128];
    routine_describe(routine, access.instruction, text, sizeof text);
    if (wrong++ < 20)
        printf("%s 0x%" PRIx64 ": outcome %d, 0x%" PRIx64 " for %s\n", call, ip, access.outcome,
               access.address, text);
}

/* `history` has the instruction at the stop, then those that ran before it. */
static void judge(const struct user_regs_struct *registers, const struct executed history[3])
{
    const struct module *module = module_at(registers->rip);
    uint64_t ip = registers->rip - module->bias;
    struct routine *routine = module->binary ? binary_routine(module->binary, ip) : NULL;
    struct thread_state state = state_of(registers);
    struct access access = routine_access_at(routine, ip, &state, module->bias);
    if (!agrees(access, module->bias, &history[0]))
        complain("at", routine, ip, access);

    access = routine_access_before(routine, ip, &state, module->bias);
    const struct executed *meant = &history[1];
    if (access.instruction == ip && access.outcome != ACCESS_NONE)
        meant = &history[0];
    else if (history[1].branches && access.outcome != ACCESS_NONE)
        meant = &history[2];
    if (!agrees(access, module->bias, meant))
        complain("before", routine, ip, access);
    outcomes[access.outcome] += meant->touches;
}

static void start(char **command, bool from_stop)
{
    int status;
    child = fork();
    if (!child) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execvp(command[0], command);
        _exit(127);
    }
    waitpid(child, &status, 0);
    if (ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL))
        exit(77);
    if (from_stop) {
        ptrace(PTRACE_CONT, child, 0, 0);
        waitpid(child, &status, 0);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    long limit = strtol(argv[1], NULL, 0);
    start(argv + 2, limit < 0);
    struct executed history[3] = {0};
    struct user_regs_struct registers;
    for (long steps = 0; steps < labs(limit) && !ptrace(PTRACE_GETREGS, child, 0, &registers); steps++) {
        memmove(history + 1, history, 2 * sizeof *history);
        history[0] = about_to_run(&registers);
        if (steps >= 2)
            judge(&registers, history);
        ptrace(PTRACE_SINGLESTEP, child, 0, 0);
        waitpid(child, &(int){0}, 0);
    }
    for (size_t i = 0; i < module_count; i++)
        binary_close(modules[i].binary);
    printf("{\"wrong\": %lu, \"doubt\": %lu, \"overwritten\": %lu, \"base\": %lu, \"exact\": %lu}\n", wrong,
           outcomes[ACCESS_IN_DOUBT], outcomes[ACCESS_OVERWRITTEN], outcomes[ACCESS_BASE_ONLY],
           outcomes[ACCESS_EXACT]);
    return 0;
}
