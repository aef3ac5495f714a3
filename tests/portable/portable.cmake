# A static program cannot be sanitized, and the licences come from dpkg.
find_program(STALLMAP_DPKG_QUERY dpkg-query)
if(NOT SANITIZERS AND STALLMAP_DPKG_QUERY)
  add_dependencies(test-programs portable-command)
endif()
