# Drivers for tests/system/test_decode*.py.
add_internal_program(test decode_query tests/decode/query.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_internal_program(test decode_step tests/decode/step.c)
endif()
