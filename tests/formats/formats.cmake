add_internal_program(test print_fields ${CMAKE_CURRENT_LIST_DIR}/print_fields.c)
