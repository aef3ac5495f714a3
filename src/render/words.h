/* Short phrases for people, shared by the reports. All are safe for a terminal. */
#ifndef RENDER_WORDS_H
#define RENDER_WORDS_H

#include "analyze/figures.h"
#include "base/text.h"

/* names.c. Those that take `columns` stay within them where they can. */

/* "struct order[]  heap  load_orders:41", "stats  global  struct stats" */
struct short_text object_text(const struct stallmap_profile *profile, const struct object *object,
                              size_t columns);
/* "mesh->{x, y, z}", "6 scratch arrays of hourglass()", "thread stacks" */
struct short_text group_text(const struct object_group *group, size_t columns);
/* "struct order[]" where a block holds several. The object must have a type. */
struct short_text type_text(const struct object *object);
/* "hits" gives ".hits"; offsets and local variables stay as they are. */
struct short_text field_text(const struct field *field);
/* An object as the last frame of a stack, where its kind tells it from code: "[heap] mesh->heights". */
struct short_text data_frame_text(const struct object *object);
/* "revenue  orders.c:88", "load > memcpy  orders.c:41" */
struct short_text location_text(const struct location *location, size_t columns);
struct short_text source_text(const struct frame *frame); /* "orders.c:88"; "" without line information */
struct short_text input_text(const struct input *input);  /* "rank 3", or the file name */

/* words.c. A phrase is empty if what it tells was not measured. */

#define CUT_MARKER "[cut]" /* stands for the frames beyond those that are known */
enum { PATTERN_WIDTH_MAX = 28 };

struct short_text counted(uint64_t count, const char *noun); /* "2 threads" */
struct short_text speed_text(double bytes_per_second);       /* "9.1 GB/s" */
/* "184 MiB", or "6×8 MiB" for a few blocks of one size. */
struct short_text blocks_text(const struct object_group *group);
/* "scattered over 256 MiB", "fits L1" */
struct short_text behaviour_text(const struct stallmap_profile *profile, const struct behaviour *behaviour);
/* "DRAM, 240 cycles", or "12% DRAM, 240 cycles" if most accesses are answered elsewhere. Takes NULL. */
struct short_text data_source_text(const struct hardware_sums *sums);
/* The most telling of those, or a speed: "sequential, 9 GB/s". */
struct short_text pattern_column_text(const struct stallmap_profile *profile,
                                      const struct object_group *group);
/* "faulted in 900 times", "filled by the kernel"; "" unless that explains much of its time. */
struct short_text kernel_work_text(const struct stallmap_profile *profile, const struct object_group *group);
/* "[page fault]", "[no memory access]": what stands between a path's code and its object, or in the object's
 * place. NULL for plain time at an object. */
const char *part_marker(const struct call_path *path);

/* As JSON has them. */
const char *time_part_name(enum time_part part);
const char *group_kind_name(enum group_kind kind);
const char *finding_name(enum finding finding);

/* "time", "latency", "operations" or "events": what a share is a share of. */
const char *share_noun(const struct stallmap_profile *profile);
/* The same for a narrow column: "time" or "share". */
const char *share_title(const struct stallmap_profile *profile);

#endif
