add_executable(example-profile EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/profile.c)
set_target_properties(example-profile PROPERTIES OUTPUT_NAME profile
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_compile_options(example-profile PRIVATE ${STRICT_WARNINGS})
target_link_libraries(example-profile PRIVATE stallmap)
add_dependencies(test-programs example-profile)
