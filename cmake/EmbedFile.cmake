# cmake -DINPUT=file -DNAME=name -P EmbedFile.cmake
# Writes name.c, which defines the file's bytes as `name` and their number as `name_size`.
file(READ "${INPUT}" digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(WRITE "${NAME}.c" "const unsigned char ${NAME}[] = {${bytes}};\nconst unsigned long ${NAME}_size = sizeof ${NAME};\n")
