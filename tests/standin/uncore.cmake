# The command, linked against a stand-in kernel that has uncore counters, and the core events that `top` counts.
add_internal_program(test stallmap-uncore $<TARGET_OBJECTS:command-objects> ${CMAKE_CURRENT_LIST_DIR}/uncore/kernel.c)
target_link_libraries(stallmap-uncore PRIVATE ${COMMAND_DEPENDENCIES})
target_link_options(stallmap-uncore PRIVATE -Wl,--wrap=stallmap_machine_open,--wrap=sched_setaffinity
                    -Wl,--wrap=machine_is_live,--wrap=stallmap_top_refresh)
