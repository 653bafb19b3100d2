# Whole jobs that go wrong, and Weir's reports about them.

add_executable(mistakes mistakes.c)
target_link_libraries(mistakes PRIVATE mpi Threads::Threads)
# The tests expect file names and line numbers in the reports.
target_compile_options(mistakes PRIVATE -g -O0)

foreach(test IN ITEMS errors deadlocks check top report)
    add_test(NAME diagnosis.${test} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${test}.py -v)
    set_tests_properties(diagnosis.${test} PROPERTIES TIMEOUT 600 ENVIRONMENT "WEIR_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
