install(TARGETS command stallmap stallmap-static stallmap-count stallmap-count-static)
install(DIRECTORY include/stallmap TYPE INCLUDE)
