add_internal_program(bench faults ${CMAKE_CURRENT_LIST_DIR}/faults.c)
add_internal_program(bench scatter ${CMAKE_CURRENT_LIST_DIR}/scatter.c)
