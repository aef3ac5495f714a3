/* Code that a JIT compiler wrote. Its perf map gives names, and the boundaries from which it can be decoded.
 */
#include "binary/jit_map.h"
#include "process/process.h"

enum { FUNCTION_BYTES_MAX = 256 << 10 };

static bool find_generated(struct process *process, uint64_t address, struct jit_function *function)
{
    if (!process->modules->live)
        return false;
    if (!process->generated)
        journal_check(process->modules->journal, (process->generated = jit_map_open((pid_t)process->pid)));
    return process->generated && jit_map_find(process->generated, address, function);
}

const char *generated_name(struct process *process, uint64_t address)
{
    struct jit_function function;
    return find_generated(process, address, &function)
               ? journal_text(process->modules->journal, "%s", function.name)
               : NULL;
}

struct routine *generated_routine(struct process *process, uint64_t address)
{
    struct jit_function function;
    if (!find_generated(process, address, &function) || function.size > FUNCTION_BYTES_MAX)
        return NULL;
    AUTO_FREE uint8_t *bytes = malloc(function.size);
    if (!bytes || !process_read(process, function.start, bytes, function.size))
        return NULL;
    return routine_decode(ARCHITECTURE_HOST, (struct code){function.start, bytes, function.size});
}
