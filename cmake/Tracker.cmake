# glibc 2.34 moved these functions into libc under new symbol versions, which an older glibc refuses. Linking to an
# empty stand-in for the old library asks for that library and for no version, which suits every glibc.
function(add_glibc_stand_in name soname)
  list(TRANSFORM ARGN REPLACE ".+" "void \\0(void) {}\n" OUTPUT_VARIABLE definitions)
  list(JOIN definitions "" definitions)
  file(CONFIGURE OUTPUT stand-ins/${name}.c CONTENT "${definitions}")
  add_library(${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/stand-ins/${name}.c)
  set_target_properties(${name} PROPERTIES NO_SONAME ON C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY stand-ins)
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all -nostdlib LINKER:-soname,${soname})
endfunction()
add_glibc_stand_in(old-dl libdl.so.2 dlopen dlclose dlsym dlvsym dladdr dladdr1 dlerror dlinfo _dl_find_object)
add_glibc_stand_in(old-pthread libpthread.so.0 pthread_key_create pthread_getspecific pthread_setspecific
                   pthread_getattr_np pthread_attr_getstack pthread_sigmask pthread_once pthread_mutex_trylock)

set(tracker_folder ${CMAKE_INSTALL_LIBDIR}/stallmap)

# A library that is loaded into other people's programs, so it is never sanitized and needs only glibc 2.28. It relies
# on tail calls to stay off their stacks, and on a symbol table apart from its code.
function(add_preloaded_library name)
  add_library(${name} MODULE ${ARGN} src/preload/compat/old_glibc.c)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} SKIP_BUILD_RPATH ON)
  target_include_directories(${name} PRIVATE include src)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE ${STRICT_WARNINGS} -O2 -fno-sanitize=all
                         -fasynchronous-unwind-tables -fno-plt -fno-builtin-malloc)
  target_link_options(${name} PRIVATE -fno-sanitize=all
                      LINKER:-z,now,-z,defs,-z,separate-code,-Bsymbolic-functions,--as-needed)
  target_link_libraries(${name} PRIVATE $<TARGET_FILE:old-dl> $<TARGET_FILE:old-pthread>)
  add_dependencies(${name} old-dl old-pthread)
  add_dependencies(command ${name})
  install(TARGETS ${name} DESTINATION ${tracker_folder})
  set_property(GLOBAL APPEND PROPERTY STALLMAP_PRELOADED_LIBRARIES ${name})
endfunction()

file(GLOB tracker_sources CONFIGURE_DEPENDS src/preload/*.c)
add_preloaded_library(stallmap-preload ${tracker_sources})
file(GLOB remedy_sources CONFIGURE_DEPENDS src/remedy/*.c)
add_preloaded_library(stallmap-remedies ${remedy_sources} src/preload/cfi.c src/preload/kernel.c
                      src/preload/module.c src/preload/symbols.c)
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
      file(CREATE_LINK ../libstallmap-remedies.so ${platforms}/${platform}-remedies.so SYMBOLIC)
    endforeach()
    file(CREATE_LINK i686.so ${platforms}/i686-remedies.so SYMBOLIC)
    install(DIRECTORY ${platforms} DESTINATION ${tracker_folder})
  endif()
endif()
