# The program that `doctor --selftest` records. The library carries it, so that the answers and the program cannot
# differ in version. Like the preloaded libraries it is never sanitized and needs only glibc 2.28.
add_glibc_stand_in(old-start libpthread.so.0 __libc_start_main pthread_create pthread_join)
add_executable(selftest-workloads src/doctor/selftest/workloads.c)
set_target_properties(selftest-workloads PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} SKIP_BUILD_RPATH ON)
target_compile_definitions(selftest-workloads PRIVATE _GNU_SOURCE)
target_compile_options(selftest-workloads PRIVATE ${STRICT_WARNINGS} -O2 -g -fno-sanitize=all -fno-lto)
target_link_options(selftest-workloads PRIVATE -fno-sanitize=all)
target_link_libraries(selftest-workloads PRIVATE $<TARGET_FILE:old-start>)
add_dependencies(selftest-workloads old-start)

add_custom_command(OUTPUT selftest_program.c DEPENDS selftest-workloads cmake/EmbedFile.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:selftest-workloads> -DNAME=selftest_program
                           -P ${PROJECT_SOURCE_DIR}/cmake/EmbedFile.cmake)
target_sources(profile-objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/selftest_program.c)
