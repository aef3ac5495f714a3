/* The processes and threads of a machine. */
#ifndef COUNT_TASKS_H
#define COUNT_TASKS_H

#include "machine/files.h"

/* Appends the ids of a list such as "812,813"; -EINVAL if it is malformed. */
int task_ids_parse(const char *text, id_list *ids);
/* These append, and return 0 or a negative errno value. */
int list_processes(const struct stallmap_machine *machine, id_list *processes);
int list_threads(const struct stallmap_machine *machine, pid_t process, id_list *threads);
/* A process lives while any of its threads does. */
bool task_is_alive(const struct stallmap_machine *machine, pid_t id, bool whole_process);

/* Sorts, and removes repeats. */
void id_list_normalise(id_list *ids);
/* The index of `id` in a sorted list, or SIZE_MAX. */
size_t id_list_position(const id_list *ids, int id);

#endif
