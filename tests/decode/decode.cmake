# Drivers for tests/system/test_decode*.py.
add_internal_program(test decode_query tests/decode/query.c)
