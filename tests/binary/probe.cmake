add_internal_program(test binary-probe ${CMAKE_CURRENT_LIST_DIR}/probe.c)
