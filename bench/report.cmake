add_internal_program(bench faults ${CMAKE_CURRENT_LIST_DIR}/faults.c)
