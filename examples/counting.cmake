# Built as a user would: with the public headers and libstallmap-count alone.
foreach(name count regions overflow)
  add_executable(example-${name} EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/${name}.c)
  set_target_properties(example-${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  target_compile_options(example-${name} PRIVATE ${STRICT_WARNINGS})
  target_link_libraries(example-${name} PRIVATE stallmap-count pthread)
  add_dependencies(test-programs example-${name})
endforeach()
