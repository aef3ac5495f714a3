cmake_minimum_required(VERSION 3.18)
project(stallmap VERSION 0.1.0 DESCRIPTION "Shows which data a program waits for" LANGUAGES C)

option(STALLMAP_WERROR "Treat warnings as errors" OFF)
option(STALLMAP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)

add_compile_options(-Wall -Wextra $<$<BOOL:${STALLMAP_WERROR}>:-Werror>)
set(STRICT_WARNINGS -Wconversion -Wsign-conversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wformat=2 -Wno-format-nonliteral -Wundef -Wwrite-strings)
if(STALLMAP_SANITIZE)
  set(SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
endif()

include(cmake/Libraries.cmake)
include(cmake/Command.cmake)
include(cmake/Tracker.cmake)
include(cmake/Install.cmake)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  include(cmake/Portable.cmake)
  enable_testing()
  include(cmake/Tests.cmake)
endif()
