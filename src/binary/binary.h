/* One ELF file with its debug information. Addresses are link-time ones. Whatever is returned lasts as long
 * as the binary, and names are demangled. */
#ifndef BINARY_BINARY_H
#define BINARY_BINARY_H

#include "binary/access.h"
#include "binary/frame.h"
#include "binary/type.h"

#include <stallmap/base.h>
#include <sys/types.h>

struct binary_request {
    const char *path;    /* as the process saw it; "[vdso]" is this kernel's */
    pid_t pid;           /* a process that maps it, for deleted files and other mount namespaces; or 0 */
    uint64_t start, end; /* that mapping */
    uint64_t inode;      /* what the file must match, where known; else 0 */
    const uint8_t *build_id;
    size_t build_id_size;
    bool alone; /* without a separate debug file, which can take long to find */
};

struct binary;

/* Cheap: symbols and debug information are read when first needed. Fails with -ENOEXEC for a file that is
 * not ELF, and -ESTALE if only another file of that name can be found. */
int binary_open(const struct binary_request *request, struct binary **binary, struct stallmap_error *error);
void binary_close(struct binary *binary);

enum architecture binary_architecture(const struct binary *binary);
time_t binary_modified(const struct binary *binary);

struct binary_traits {
    bool executable; /* and not a library */
    bool is_static, is_32_bit, setuid, go;
};

struct binary_traits binary_traits(const struct binary *binary);
/* What to add to link-time addresses, given an executable mapping of `file_offset` at `start`. */
bool binary_bias(const struct binary *binary, uint64_t start, uint64_t file_offset, uint64_t *bias);
/* All that it loads, zero-filled data included. */
void binary_extent(const struct binary *binary, uint64_t *low, uint64_t *high);

/* Quick, once it has been read. */
bool binary_has_dwarf(struct binary *binary);

enum debug_state { DEBUG_NONE, DEBUG_SYMBOLS, DEBUG_DAMAGED, DEBUG_FULL };
enum debug_state binary_debug_state(struct binary *binary);
/* If that state is not DEBUG_FULL although sound debug information exists: the reason and the remedy, in
 * words that follow "its debug information". Else NULL. */
const char *binary_debug_obstacle(const struct binary *binary);

/* The decoded function around `address`, bounded by a symbol, unwind entry or PLT stub; NULL if none is. */
struct routine *binary_routine(struct binary *binary, uint64_t address);
/* Routines last only until they are dropped. They are decoded again when needed. */
size_t binary_routine_bytes(const struct binary *binary);
void binary_drop_routines(struct binary *binary);

/* The functions at `address`, the innermost inlined one first. Returns at least 1. */
size_t binary_frames(struct binary *binary, uint64_t address, struct frame *frames, size_t capacity);
/* By the symbols alone, which is quick. NULL if there is none. */
const char *binary_function(struct binary *binary, uint64_t address);
/* Whether a linker or compiler merged several functions into the code at `address`. Its frame then names
 * them together, as "a or b", and it has no lines or variables. */
bool binary_is_merged(struct binary *binary, uint64_t address);
/* As binary_frames, but tells merged functions apart by `call`: an address within the call or jump, in this
 * binary, that entered the code. */
size_t binary_frames_from(struct binary *binary, uint64_t address, uint64_t call, struct frame *frames,
                          size_t capacity);

/* The functions that ran between the call returning to `return_address` and the allocator, or `callee`,
 * without leaving a frame, because they ended in a jump. `callee` is an address in the next inner frame if
 * that is in this binary, else 0. Gives the address of each one's jump, innermost first. */
size_t binary_tail_calls(struct binary *binary, uint64_t return_address, uint64_t callee, uint64_t *jumps,
                         size_t capacity);
/* The same for a call that is known to have entered `function`. */
size_t binary_tail_calls_from(struct binary *binary, uint64_t function, uint64_t callee, uint64_t *jumps,
                              size_t capacity);
/* The raw symbol that `call` asks another module for, or NULL. It is the last byte of a call, or the first of
 * a tail jump. */
const char *binary_called_import(struct binary *binary, uint64_t call);
/* Where the call returning to `return_address` went, if it was through a register that `state` has. */
bool binary_called_pointer(struct binary *binary, uint64_t return_address, const struct thread_state *state,
                           uint64_t *target);
/* The address of the function that this binary exports under a raw symbol name; 0 if none. */
uint64_t binary_exported(struct binary *binary, const char *symbol);

/* Turns `state`, stopped at `ip`, into its caller's by the unwind tables, and gives the return address in
 * the process, which is 0 where the stack ends. For outer frames pass the return address less 1. */
bool binary_unwind(struct binary *binary, uint64_t ip, struct thread_state *state, uint64_t *return_address);

struct variable {
    const char *name; /* NULL when only the section is known */
    uint64_t start, size;
    const struct type *type; /* NULL if unknown */
    const char *section;
};

/* The symbol at `address`, or failing that its section. */
bool binary_global(struct binary *binary, uint64_t address, struct variable *variable);
/* The same for an offset within the binary's thread-local block. */
bool binary_thread_local(struct binary *binary, uint64_t offset, struct variable *variable);
/* For an executable: where its thread-local block lies from the thread pointer. */
bool binary_own_tls_offset(const struct binary *binary, int64_t *offset);
/* The local variable or parameter at the process address `address`, in the frame stopped at `ip`. Its
 * `start` is a process address too. */
bool binary_local(struct binary *binary, uint64_t ip, const struct thread_state *state, uint64_t address,
                  struct variable *variable);

/* What a heap block is an array of, from the code that allocated it: the frame whose call is at `call` (an
 * address within the call or tail jump), and to which that call returns the block. NULL if that is not
 * established. Sets `passed_on` if the frame only returns the block, so that its caller is worth asking. */
const struct type *binary_allocated_type(struct binary *binary, uint64_t call, bool *passed_on);
/* Whether that frame stores the block outside its stack. A chunk has a fixed size, and is not returned. */
enum block_keeping { BLOCK_NOT_KEPT, BLOCK_KEPT, BLOCK_KEPT_AS_CHUNK };
enum block_keeping binary_block_keeping(struct binary *binary, uint64_t call);
/* For the frames further out, which are not handed the block: the element type, if the call is within a typed
 * allocator such as std::allocator<T> or Rust's RawVec<T>. */
const struct type *binary_container_type(struct binary *binary, uint64_t call);
/* The same from the pointers in scope at `ip` that point into the block, which lies at process addresses. */
const struct type *binary_pointed_type(struct binary *binary, uint64_t ip, const struct thread_state *state,
                                       uint64_t block_address, uint64_t block_size);
/* The outermost struct that a pointer in scope at `ip` points to and that covers the process address
 * `address`. The variable has the pointer's name, and starts where that points. */
bool binary_pointee(struct binary *binary, uint64_t ip, const struct thread_state *state, uint64_t address,
                    struct variable *variable);
/* The pointer in scope that is nearest below `address`, if that points to a struct. The variable is as above.
 */
bool binary_pointer_below(struct binary *binary, uint64_t ip, const struct thread_state *state,
                          uint64_t address, struct variable *variable);

#endif
