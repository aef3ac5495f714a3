add_executable(read-cost EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/read_cost.c)
set_target_properties(read-cost PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(read-cost PRIVATE stallmap-count)
add_dependencies(bench-programs read-cost)
