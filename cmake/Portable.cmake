# portable/stallmap: the command linked statically, carrying the preloaded libraries and everyone's licences.
set(sources ${PROJECT_SOURCE_DIR}/packaging/portable)
set(parts ${PROJECT_BINARY_DIR}/portable-parts)

# libdw's archive also needs its decompressors. Debian has no archive of Zydis.
set(archives ${ALL_DEPENDENCIES} ${COMMAND_DEPENDENCIES})
list(REMOVE_ITEM archives ${STALLMAP_Zydis_LIBRARY} m pthread)
list(TRANSFORM archives REPLACE "^.*/lib([^/.]+)\\.[^/]*$" "\\1")
list(APPEND archives lzma bz2 m c gcc)
list(REMOVE_DUPLICATES archives)
add_custom_command(OUTPUT ${parts}/zydis.o WORKING_DIRECTORY ${parts} VERBATIM
                   DEPENDS ${STALLMAP_Zydis_LIBRARY} ${sources}/shared-to-static
                   COMMAND ${sources}/shared-to-static ${STALLMAP_Zydis_LIBRARY} zydis.s
                   COMMAND ${CMAKE_C_COMPILER} -c zydis.s)

get_property(preloaded GLOBAL PROPERTY STALLMAP_PRELOADED_LIBRARIES)
foreach(library ${preloaded})
  list(APPEND strip_commands COMMAND ${CMAKE_OBJCOPY} --strip-debug $<TARGET_FILE:${library}> lib${library}.so)
  string(APPEND carried_files "    carry lib${library}.so, lib${library}.so\n")
endforeach()
file(GLOB platform_files RELATIVE ${PROJECT_BINARY_DIR} ${PROJECT_BINARY_DIR}/platforms/*)
foreach(name ${platform_files})
  if(IS_SYMLINK ${PROJECT_BINARY_DIR}/${name})
    file(READ_SYMLINK ${PROJECT_BINARY_DIR}/${name} link_target)
    string(APPEND carried_files "    carry ${name}, , ${link_target}\n")
  else()
    string(APPEND carried_files "    carry ${name}, ../${name}\n")
  endif()
endforeach()
configure_file(${sources}/carried.s.in ${parts}/carried.s @ONLY)
add_custom_command(OUTPUT ${parts}/carried.o WORKING_DIRECTORY ${parts} VERBATIM
                   DEPENDS ${parts}/carried.s ${preloaded} ${sources}/gather-licences ${PROJECT_SOURCE_DIR}/LICENSE
                   ${strip_commands}
                   COMMAND ${sources}/gather-licences licences.txt ${PROJECT_SOURCE_DIR}/LICENSE ${CMAKE_C_COMPILER}
                           ${STALLMAP_Zydis_LIBRARY} ${archives}
                   COMMAND ${CMAKE_C_COMPILER} -c carried.s)

add_executable(portable-command EXCLUDE_FROM_ALL ${sources}/unpack.c ${sources}/licences.c ${sources}/no_dlopen.c
               $<TARGET_OBJECTS:command-objects> ${all_objects} ${parts}/zydis.o ${parts}/carried.o)
set_target_properties(portable-command PROPERTIES OUTPUT_NAME stallmap RUNTIME_OUTPUT_DIRECTORY portable
                      POSITION_INDEPENDENT_CODE OFF)
target_include_directories(portable-command PRIVATE include src)
target_compile_definitions(portable-command PRIVATE _GNU_SOURCE)
target_compile_options(portable-command PRIVATE ${STRICT_WARNINGS})
# glibc warns of each function that would load a library at run time.
target_link_options(portable-command PRIVATE -static -s LINKER:--wrap=dlopen,--fatal-warnings)
target_link_libraries(portable-command PRIVATE -Wl,--start-group ${archives} -Wl,--end-group pthread)
