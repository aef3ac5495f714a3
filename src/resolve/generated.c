/* Code that a JIT compiler wrote. Its perf map gives names, and the boundaries from which it can be decoded.
 */
#include "binary/jit_map.h"
#include "resolve/state.h"

#include <sys/uio.h>

enum { FUNCTION_BYTES_MAX = 256 << 10 };

static bool find_generated(struct namer *namer, struct process *process, uint64_t address,
                           struct jit_function *function)
{
    if (!namer->options.live)
        return false;
    if (!process->generated)
        namer_check(namer, (process->generated = jit_map_open((pid_t)process->pid)));
    return process->generated && jit_map_find(process->generated, address, function);
}

const char *generated_name(struct namer *namer, struct process *process, uint64_t address)
{
    struct jit_function function;
    return find_generated(namer, process, address, &function) ? namer_text(namer, "%s", function.name) : NULL;
}

struct routine *generated_routine(struct namer *namer, struct process *process, uint64_t address)
{
    struct jit_function function;
    if (!find_generated(namer, process, address, &function) || function.size > FUNCTION_BYTES_MAX)
        return NULL;
    AUTO_FREE uint8_t *bytes = malloc(function.size);
    struct iovec ours = {bytes, function.size}, theirs = {(void *)function.start, function.size};
    if (!bytes || process_vm_readv((pid_t)process->pid, &ours, 1, &theirs, 1, 0) != (ssize_t)function.size)
        return NULL;
    return routine_decode(namer->options.architecture, (struct code){function.start, bytes, function.size});
}
