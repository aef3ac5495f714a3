# Never sanitized: the tracker leaves a sanitizer's heap alone.
add_executable(tracker-subject EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/subject.c)
set_target_properties(tracker-subject PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
target_include_directories(tracker-subject PRIVATE include src tests)
target_compile_definitions(tracker-subject PRIVATE _GNU_SOURCE)
target_link_libraries(tracker-subject PRIVATE pthread)
add_dependencies(test_tracker tracker-subject stallmap-preload)
target_compile_definitions(test_tracker PRIVATE SUBJECT_PATH="$<TARGET_FILE:tracker-subject>"
                           TRACKER_PATH="$<TARGET_FILE:stallmap-preload>")
