# Built as a user would: with the public headers and one of the two libraries.
function(add_examples library)
  foreach(name ${ARGN})
    add_executable(example-${name} EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/${name}.c)
    set_target_properties(example-${name} PROPERTIES OUTPUT_NAME ${name}
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
    target_compile_options(example-${name} PRIVATE ${STRICT_WARNINGS})
    target_link_libraries(example-${name} PRIVATE ${library} pthread)
    add_dependencies(test-programs example-${name})
  endforeach()
endfunction()

add_examples(stallmap-count count regions overflow)
add_examples(stallmap profile sampler try)
