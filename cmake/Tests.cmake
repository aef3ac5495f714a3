# Nothing here is built by plain `make`, so building the product needs no test packages.
add_custom_target(test-programs)
add_custom_target(bench-programs)

# A program that sees the library's internal headers. If it defines the functions of machine/gate.h, they
# take the place of the real kernel.
function(add_internal_program group name)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${group})
  target_include_directories(${name} PRIVATE src tests)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE ${SANITIZERS})
  target_link_libraries(${name} PRIVATE stallmap-internal)
  add_dependencies(${group}-programs ${name})
endfunction()

function(add_test_command name)
  add_test(NAME ${name} COMMAND env -u DEBUGINFOD_URLS STALLMAP_BUILD=${PROJECT_BINARY_DIR}
           STALLMAP_SOURCE=${PROJECT_SOURCE_DIR} PYTHONDONTWRITEBYTECODE=1 ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

# Threads contend only on a machine that does nothing else, and a user's processes share its locked memory. A file
# that needs either says "Runs alone", or marks those cases with @alone, which makes a second test of them.
function(register_test name source)
  file(STRINGS ${source} all_alone REGEX "^(#|/\\*) Runs alone")
  file(STRINGS ${source} some_alone REGEX "^ *@(harness\\.)?alone$")
  set(names ${name})
  if(some_alone)
    list(APPEND names alone/${name})
    add_test_command(${name} STALLMAP_CASES=together ${ARGN})
    add_test_command(alone/${name} STALLMAP_CASES=alone ${ARGN})
  else()
    add_test_command(${name} ${ARGN})
  endif()
  if(all_alone OR some_alone)
    list(GET names -1 last)
    set_tests_properties(${last} PROPERTIES RUN_SERIAL ON)
  endif()
  if(name MATCHES "/(slow|guest)_")
    set_tests_properties(${names} PROPERTIES LABELS ${CMAKE_MATCH_1} COST 100) # the long ones go first
  endif()
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_internal_program(test ${name} ${source})
  target_link_libraries(${name} PRIVATE cmocka)
  register_test(unit/${name} ${source} $<TARGET_FILE:${name}>)
endforeach()

# Files named slow_* judge sampling accuracy or boot a guest; the sanitizer run leaves them out. Those named
# guest_* take minutes in an emulator, and run under `make test-guests`.
file(GLOB system_tests CONFIGURE_DEPENDS tests/system/test_*.py tests/system/slow_*.py tests/system/guest_*.py)
foreach(source ${system_tests})
  get_filename_component(name ${source} NAME_WE)
  register_test(system/${name} ${source} python3 ${source} -v)
endforeach()

# Stand-in kernels, examples and benchmark drivers describe themselves beside their sources.
file(GLOB descriptions CONFIGURE_DEPENDS tests/*/*.cmake bench/*.cmake examples/*.cmake)
foreach(description ${descriptions})
  include(${description})
endforeach()
