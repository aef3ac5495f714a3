add_executable(example-sampler EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/sampler.c)
set_target_properties(example-sampler PROPERTIES OUTPUT_NAME sampler
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_compile_options(example-sampler PRIVATE ${STRICT_WARNINGS})
target_link_libraries(example-sampler PRIVATE stallmap)
add_dependencies(test-programs example-sampler)
