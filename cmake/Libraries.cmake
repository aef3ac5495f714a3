# libstallmap holds everything. libstallmap-count is the part that names and counts events, for programs
# that should not link the profiler's dependencies.
function(find_dependencies result)
  foreach(name ${ARGN})
    find_library(STALLMAP_${name}_LIBRARY ${name} REQUIRED)
    list(APPEND found ${STALLMAP_${name}_LIBRARY})
  endforeach()
  set(${result} ${found} m pthread PARENT_SCOPE)
endfunction()

function(add_objects target)
  foreach(folder ${ARGN})
    file(GLOB_RECURSE found CONFIGURE_DEPENDS src/${folder}/*.c)
    list(APPEND sources ${found})
  endforeach()
  list(FILTER sources EXCLUDE REGEX "/selftest/workloads\\.c$") # a program: see Selftest.cmake
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PRIVATE include src)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE ${STRICT_WARNINGS} ${SANITIZERS})
endfunction()

function(add_libraries name objects dependencies)
  set(exports ${PROJECT_SOURCE_DIR}/packaging/libstallmap.map)
  add_library(${name} SHARED ${objects})
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports},--as-needed)

  # One object with its internal names made local, so that they cannot collide with a program's.
  add_custom_command(OUTPUT ${name}.o DEPENDS ${objects} ${ARGN} COMMAND_EXPAND_LISTS VERBATIM
                     COMMAND ${CMAKE_LINKER} -r -o ${name}.o "${objects}"
                     COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=stallmap_* ${name}.o)
  add_library(${name}-static STATIC ${name}.o)
  set_target_properties(${name}-static PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)

  foreach(target ${name} ${name}-static)
    add_library(stallmap::${target} ALIAS ${target})
    target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${target} PRIVATE ${dependencies})
    target_link_options(${target} PUBLIC ${SANITIZERS})
  endforeach()
endfunction()

find_dependencies(COUNT_DEPENDENCIES pfm jansson)
find_dependencies(PROFILE_DEPENDENCIES dw elf Zydis zstd z lzma iberty)
add_objects(count-objects base machine events count)
add_objects(profile-objects binary format sample tracker process resolve probe import record doctor uncore analyze top render report try)

file(GLOB page_files CONFIGURE_DEPENDS src/render/html/page/*)
add_custom_command(OUTPUT html_page.c DEPENDS ${page_files} cmake/EmbedPage.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DPAGE=${PROJECT_SOURCE_DIR}/src/render/html/page/report.html
                           -DOUTPUT=html_page.c -P ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake)
target_sources(profile-objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/html_page.c)

set(all_objects $<TARGET_OBJECTS:count-objects> $<TARGET_OBJECTS:profile-objects>)
set(ALL_DEPENDENCIES ${PROFILE_DEPENDENCIES} ${COUNT_DEPENDENCIES})
add_libraries(stallmap-count "$<TARGET_OBJECTS:count-objects>" "${COUNT_DEPENDENCIES}" count-objects)
add_libraries(stallmap "${all_objects}" "${ALL_DEPENDENCIES}" count-objects profile-objects)

# For the command and the tests: separate objects, of which a test can replace one.
add_library(stallmap-internal STATIC ${all_objects})
target_include_directories(stallmap-internal INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(stallmap-internal PRIVATE ${ALL_DEPENDENCIES})
target_link_options(stallmap-internal PUBLIC ${SANITIZERS})
