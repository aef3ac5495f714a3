/* Events such as mem:0x1000/8:w. */
#include "events/resolver.h"

#include <linux/hw_breakpoint.h>

/* Takes "rw" and the like off the front of `text`. */
static uint32_t take_access(char **text)
{
    size_t length = *text ? strspn(*text, "rwxRWX") : 0;
    if (!length || ((*text)[length] && (*text)[length] != ':'))
        return HW_BREAKPOINT_RW;
    const char *letters = strsep(text, ":");
    return (strpbrk(letters, "rR") ? HW_BREAKPOINT_R : 0u) | (strpbrk(letters, "wW") ? HW_BREAKPOINT_W : 0u) |
           (strpbrk(letters, "xX") ? HW_BREAKPOINT_X : 0u);
}

int breakpoint_parse(struct lookup *lookup, char **text)
{
    char *length_text = strsep(text, ":"), *address_text = strsep(&length_text, "/");
    uint32_t access = take_access(text);
    /* An x86 kernel wants the size of a pointer for code, Arm that of an instruction. */
    bool wide = access == HW_BREAKPOINT_X && events_cpu(lookup->events)->vendor != VENDOR_ARM;
    uint64_t address, length = wide ? 8 : 4;
    if (!number_parse(address_text, &address))
        return fail(lookup->error, EINVAL, "'%s' is not an address; write mem:ADDRESS[/LENGTH][:rwx]",
                    address_text);
    if (length_text && (!number_parse(length_text, &length) || !length))
        return fail(lookup->error, EINVAL, "'%s' is not a length in bytes, such as 1, 2, 4 or 8",
                    length_text);
    if ((access & HW_BREAKPOINT_X) && access != HW_BREAKPOINT_X)
        return fail(lookup->error, EINVAL, "a breakpoint watches either execution (x) or data (r, w)");
    lookup->source = "generic";
    return lookup_add_attr(
        lookup, "breakpoint",
        (struct perf_event_attr){
            .type = PERF_TYPE_BREAKPOINT, .bp_type = access, .bp_addr = address, .bp_len = length});
}
