# A stand-in kernel with IBS, PEBS or SPE, and the command and the sampler's tests linked against it.
file(GLOB sampling_kernel CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/sampling/kernel/*.c)
add_library(sampling-kernel OBJECT EXCLUDE_FROM_ALL ${sampling_kernel})
target_include_directories(sampling-kernel PRIVATE include src tests)
target_compile_definitions(sampling-kernel PRIVATE _GNU_SOURCE)
target_compile_options(sampling-kernel PRIVATE ${SANITIZERS})
target_link_options(sampling-kernel INTERFACE -Wl,--wrap=open,--wrap=__open_2)

add_internal_program(test stallmap-standin $<TARGET_OBJECTS:command-objects>
                     ${CMAKE_CURRENT_LIST_DIR}/sampling/command.c ${CMAKE_CURRENT_LIST_DIR}/sampling/mirror.c
                     ${CMAKE_CURRENT_LIST_DIR}/sampling/rounds.c)
target_link_options(stallmap-standin PRIVATE -Wl,--wrap=session_enable,--wrap=session_drain,--wrap=stallmap_top_refresh
                    -Wl,--wrap=unpack_workloads)
target_link_libraries(stallmap-standin PRIVATE sampling-kernel ${COMMAND_DEPENDENCIES})
target_link_libraries(test_hardware_sampler PRIVATE sampling-kernel)

# The command looks for the tracker beside itself.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/test)
file(CREATE_LINK ../libstallmap-preload.so ${PROJECT_BINARY_DIR}/test/libstallmap-preload.so SYMBOLIC)
