# cmake -DPAGE=report.html -DOUTPUT=page.c -P EmbedPage.cmake
# Replaces each {{FILE}} in the page by that file from the same folder, and writes the halves before and after
# {{}} as C strings.
get_filename_component(folder "${PAGE}" DIRECTORY)
file(READ "${PAGE}" page)
string(REGEX MATCHALL "{{[a-z_.]+}}" marks "${page}")
string(FIND "${page}" "{{}}" at)
string(SUBSTRING "${page}" 0 ${at} before)
math(EXPR at "${at} + 4")
string(SUBSTRING "${page}" ${at} -1 after)

foreach(half before after)
  foreach(mark ${marks})
    string(REGEX REPLACE "[{}]" "" name ${mark})
    file(READ "${folder}/${name}" contents)
    string(REPLACE ${mark} "${contents}" ${half} "${${half}}")
  endforeach()
  string(HEX "${${half}}" digits)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  string(APPEND source "const unsigned char html_${half}_document[] = {${bytes}0};\n")
endforeach()
file(WRITE "${OUTPUT}" "${source}")
