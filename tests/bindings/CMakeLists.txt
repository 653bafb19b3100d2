# Tests of the headers and the libraries as files, and of whole processes. They find both under WEIR_BUILD.

add_executable(bindings_failures failures.c)
target_link_libraries(bindings_failures PRIVATE mpi)

foreach(test IN ITEMS abi exports failures layers tables)
    add_test(NAME bindings.${test} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${test}.py -v)
    set_tests_properties(bindings.${test} PROPERTIES TIMEOUT 120 ENVIRONMENT
        "WEIR_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER};PYTHONPATH=${PROJECT_SOURCE_DIR}/api")
endforeach()
