# The tracker is loaded into other people's programs, so it is never sanitized and needs only libc. It relies on
# tail calls to stay off their stacks, on its own frame pointers, and on a symbol table apart from its code.
file(GLOB tracker_sources CONFIGURE_DEPENDS src/preload/*.c)
add_library(stallmap-preload MODULE ${tracker_sources})
set_target_properties(stallmap-preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(stallmap-preload PRIVATE include src)
target_compile_definitions(stallmap-preload PRIVATE _GNU_SOURCE)
target_compile_options(stallmap-preload PRIVATE ${STRICT_WARNINGS} -O2 -fno-sanitize=all -fno-omit-frame-pointer
                       -fasynchronous-unwind-tables -fno-plt -fno-builtin-malloc)
target_link_options(stallmap-preload PRIVATE -fno-sanitize=all
                    LINKER:-z,now,-z,defs,-z,separate-code,-Bsymbolic-functions,--as-needed)
target_link_libraries(stallmap-preload PRIVATE ${CMAKE_DL_LIBS} pthread)
add_dependencies(command stallmap-preload)

set(tracker_folder ${CMAKE_INSTALL_LIBDIR}/stallmap)
install(TARGETS stallmap-preload DESTINATION ${tracker_folder})
set_source_files_properties(src/tracker/environment.c PROPERTIES
                            COMPILE_DEFINITIONS TRACKER_FOLDER="${tracker_folder}")

# The loader complains of a preloaded library that has the wrong word size. So LD_PRELOAD names
# platforms/$PLATFORM, which it expands: to a link to the tracker, or for a 32-bit program to an empty library.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(platforms ${PROJECT_BINARY_DIR}/platforms)
  file(MAKE_DIRECTORY ${platforms})
  execute_process(COMMAND ${CMAKE_C_COMPILER} -m32 -shared -nostdlib -Wl,-z,noexecstack -x c /dev/null
                          -o ${platforms}/i686.so RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(NOT failed)
    foreach(platform x86_64 haswell xeon_phi)
      file(CREATE_LINK ../libstallmap-preload.so ${platforms}/${platform}.so SYMBOLIC)
    endforeach()
    install(DIRECTORY ${platforms} DESTINATION ${tracker_folder})
  endif()
endif()
