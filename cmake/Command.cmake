# src/ is not on the command's include path, so it can only use the public headers.
file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS src/cli/*.c)
add_library(command-objects OBJECT ${command_sources})
target_include_directories(command-objects PRIVATE include)
target_compile_definitions(command-objects PRIVATE _GNU_SOURCE)
target_compile_options(command-objects PRIVATE ${STRICT_WARNINGS} ${SANITIZERS})
find_dependencies(COMMAND_DEPENDENCIES ncursesw tinfo)

add_executable(command $<TARGET_OBJECTS:command-objects>)
set_target_properties(command PROPERTIES OUTPUT_NAME stallmap)
target_link_libraries(command PRIVATE stallmap-internal ${COMMAND_DEPENDENCIES})

# Relocating libpfm's tables at each start would take a quarter of a short command's time.
find_library(STALLMAP_pfm_ARCHIVE libpfm.a)
if(STALLMAP_pfm_ARCHIVE)
  target_link_libraries(command PRIVATE ${STALLMAP_pfm_ARCHIVE})
  target_link_options(command PRIVATE -no-pie -Wl,--as-needed)
endif()
