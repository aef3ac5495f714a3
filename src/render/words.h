/* Short phrases for people, shared by the reports. All are safe for a terminal. */
#ifndef RENDER_WORDS_H
#define RENDER_WORDS_H

#include "analyze/figures.h"
#include "base/text.h"

struct short_text counted(uint64_t count, const char *noun); /* "2 threads" */
struct short_text speed_text(double bytes_per_second);       /* "9.1 GB/s" */

/* "mesh->{x, y, z}", "6 scratch arrays of hourglass()", "thread stacks", within `columns` where it can. */
struct short_text group_text(const struct object_group *group, size_t columns);
const char *group_kind_name(enum group_kind kind);

/* "184 MiB", or "6×8 MiB" for a few blocks of one size; "" if unknown. */
struct short_text blocks_text(const struct object_group *group);
/* "faulted in 900 times", "filled by the kernel"; "" unless that explains much of its time. */
struct short_text kernel_work_text(const struct stallmap_profile *profile, const struct object_group *group);
#define CUT_MARKER "[cut]" /* stands for the frames beyond those that are known */
/* An object as the last frame of a stack, where its kind tells it from code: "[heap] mesh->heights". */
struct short_text data_frame_text(const struct object *object);
/* "[page fault]", "[no memory access]": what stands between a path's code and its object, or in the object's
 * place. NULL for plain time at an object. */
const char *part_marker(const struct call_path *path);
/* Its key in JSON. */
const char *time_part_name(enum time_part part);
/* What stands in a group's pattern column: "sequential, 9 GB/s", "DRAM, 240 cycles". */
struct short_text character_text(const struct stallmap_profile *profile, const struct object_group *group);
enum { CHARACTER_WIDTH_MAX = 28 };
/* "DRAM, 240 cycles", or "12% DRAM, 240 cycles" if most accesses are answered elsewhere. Empty if `sums` is
 * NULL or says nothing. */
struct short_text data_source_text(const struct hardware_sums *sums);
/* "struct order[]" where a block holds several. The object must have a type. */
struct short_text type_text(const struct object *object);
/* "struct order[]  heap  load_orders:41", "stats  global  struct stats", within `columns` where it can. */
struct short_text object_text(const struct stallmap_profile *profile, const struct object *object,
                              size_t columns);
/* "scattered over 256 MiB", "fits L1"; "" if nothing was measured. */
struct short_text behaviour_text(const struct stallmap_profile *profile, const struct behaviour *behaviour);
/* "orders.c:88"; "" without line information. */
struct short_text source_text(const struct frame *frame);
/* "revenue  orders.c:88", "load  in memcpy  orders.c:41". */
struct short_text location_text(const struct location *location, size_t columns);
/* "hits" gives ".hits"; offsets and local variables stay as they are. */
struct short_text field_text(const struct field *field);

/* "rank 3", or the file name. */
struct short_text input_text(const struct input *input);

/* A few words on how an address was or was not found. */
const char *finding_name(enum finding finding);
/* "time", "operations" or "events": what a share is a share of. */
const char *share_noun(const struct stallmap_profile *profile);
/* The same for a narrow column: "time" or "share". */
const char *share_title(const struct stallmap_profile *profile);

#endif
