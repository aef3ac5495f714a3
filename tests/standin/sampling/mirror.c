/* With STANDIN_MIRROR set, the command's own thread is watched by a timer while sampling is on, and what it
 * really accessed becomes the stand-in's operations. That lets the doctor's loops run on absent hardware.
 * The value is a number of bytes by which the hardware then gets each address wrong. */
#include "base/util.h"
#include "base/vec.h"
#include "record/locator.h"
#include "sample/live/session.h"
#include "standin.h"

#include <signal.h>
#include <ucontext.h>

enum { MOST_SEEN = 2048, INTERVAL = 200000 };

static struct seen {
    uint64_t ip;
    struct thread_state state;
} seen[MOST_SEEN];
static volatile sig_atomic_t seen_count;

static int keep_located(const struct stallmap_sample *sample, void *kept)
{
    *(struct stallmap_sample *)kept = *sample;
    return 0;
}

static struct locator locator = {.visit = keep_located};

static void note_registers(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    if (seen_count == MOST_SEEN)
        return;
    struct seen *now = &seen[seen_count++];
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
                                REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    *now = (struct seen){machine->gregs[REG_RIP], {.known = 0xffff, true, machine->gregs[REG_EFL]}};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        now->state.registers[i] = machine->gregs[order[i]];
#elif defined(__aarch64__)
    *now = (struct seen){machine->pc, {.known = UINT32_MAX, .registers[31] = machine->sp}};
    memcpy(now->state.registers, machine->regs, sizeof machine->regs);
#endif
}

static void replay(const struct seen *one, uint64_t error)
{
    struct stallmap_sample sample = {.ip = one->ip, .pid = getpid(), .tid = gettid()};
    struct event event = {EVENT_SAMPLE, sample.pid, sample.tid,
                          .sample = {.taken = sample, .state = &one->state}};
    locator.context = &sample;
    if ((!locator.pipeline && locator_start(&locator, true, NULL) < 0) ||
        pipeline_take(locator.pipeline, &event, NULL) < 0)
        abort();
    struct act act = {ACT_FETCH, sample.pid, sample.tid, .ip = sample.ip, .latency = 4};
    standin_perform(&act);
    act.kind = sample.flags & STALLMAP_SAMPLE_WRITE ? ACT_STORE : ACT_LOAD;
    act.kind = sample.flags & STALLMAP_SAMPLE_ADDRESS ? act.kind : ACT_ARITHMETIC;
    act.address = sample.address + error;
    if (act.kind != ACT_ARITHMETIC)
        standin_serve(&act);
    standin_perform(&act);
}

int __real_session_enable(struct session *session, bool enabled, struct stallmap_error *error);

int __wrap_session_enable(struct session *session, bool enabled, struct stallmap_error *error)
{
    static timer_t timer;
    const char *wanted = getenv("STANDIN_MIRROR");
    if (wanted && enabled) {
        sigaction(SIGPROF,
                  &(struct sigaction){.sa_sigaction = note_registers, .sa_flags = SA_SIGINFO | SA_RESTART},
                  NULL);
        timer_create(CLOCK_MONOTONIC,
                     &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF}, &timer);
        timer_settime(timer, 0, &(struct itimerspec){{0, INTERVAL}, {0, INTERVAL}}, NULL);
    } else if (wanted) {
        timer_delete(timer);
        for (int i = 0; i < seen_count; i++)
            replay(&seen[i], strtoull(wanted, NULL, 10));
        seen_count = 0;
    }
    return __real_session_enable(session, enabled, error);
}
