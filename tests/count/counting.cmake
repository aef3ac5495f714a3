# Programs that use only the public headers, so that they also run in the arm64 guest.
foreach(name exact hardware)
  add_executable(count-${name} EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/${name}.c)
  set_target_properties(count-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  target_compile_definitions(count-${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(count-${name} PRIVATE stallmap-count pthread)
  add_dependencies(test-programs count-${name})
endforeach()
add_internal_program(test parse-metrics ${CMAKE_CURRENT_LIST_DIR}/parse_metrics.c)
