/* What the commands that take over the terminal share. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <stdbool.h>

/* False if the user has set NO_COLOR. */
bool color_is_wanted(void);

/* Starts curses; each colour's number is then a pair too. If the terminal is of no use it says so, names
 * the option `instead`, and returns false. */
bool terminal_open(const char *instead);
void terminal_close(void);
bool terminal_is_gone(void);
/* Returns the key, or -1 if there was none in time. */
int terminal_wait_for_key(int milliseconds);

#endif
