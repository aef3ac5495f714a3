# What `make install` and the Debian package hold. Every file finds the others by a relative path, so the
# prefix can be chosen, or moved, afterwards.
include(CMakePackageConfigHelpers)

install(TARGETS command)
install(TARGETS stallmap stallmap-static stallmap-count stallmap-count-static EXPORT stallmap)
install(DIRECTORY include/stallmap TYPE INCLUDE)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN *.cmake EXCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/stallmap)
install(EXPORT stallmap NAMESPACE stallmap:: FILE stallmap-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(stallmap-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/stallmap-config-version.cmake DESTINATION ${package_folder})

function(install_pkgconfig name description dependencies)
  file(RELATIVE_PATH PREFIX_FROM_PKGCONFIG /prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig /prefix)
  list(TRANSFORM dependencies REPLACE "^.*/lib([^/.]+)\\.[^/]*$" "\\1")
  list(TRANSFORM dependencies PREPEND -l)
  list(JOIN dependencies " " private_libraries)
  configure_file(packaging/stallmap.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
install_pkgconfig(stallmap "${PROJECT_DESCRIPTION}" "${ALL_DEPENDENCIES}")
install_pkgconfig(stallmap-count "Names and counts CPU events" "${COUNT_DEPENDENCIES}")

install(FILES packaging/stallmap.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME stallmap)
# Debian's zsh looks in one folder under /usr and in another everywhere else.
foreach(folder site-functions vendor-completions)
  install(FILES packaging/_stallmap DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder})
endforeach()
install(FILES packaging/libstallmap.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
if(NOT CMAKE_CROSSCOMPILING AND NOT STALLMAP_SANITIZE)
  add_custom_command(TARGET command POST_BUILD VERBATIM
                     COMMAND ${PROJECT_SOURCE_DIR}/packaging/make-manual $<TARGET_FILE:command> ${PROJECT_BINARY_DIR}/man1)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/man1 TYPE MAN)
endif()

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The stallmap authors")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Names the variable, allocation site, struct field, cache line and NUMA node,\n\
with or without a hardware PMU. Includes the library and its headers.")
  include(CPack)
endif()
