find_package(GTest REQUIRED)

# Tests check results, so optimising them would only slow the build.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-O0>")

# weir_unit_test(NAME LAYER) tests one layer in one process, with every source in the current folder.
function(weir_unit_test name layer)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(unit_${name} ${sources})
    target_link_libraries(unit_${name} PRIVATE weir_${layer} GTest::gtest_main)
    add_test(NAME unit.${name} COMMAND unit_${name})
    set_tests_properties(unit.${name} PROPERTIES TIMEOUT 300)
endfunction()

# weir_mpi_test(NAME RANKS...) tests through mpi.h, with every source in the current folder.
# It runs on each number of ranks with the default budget, a tiny one and none, and the budget may not grow.
function(weir_mpi_test name)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(mpi_${name} ${sources})
    target_link_libraries(mpi_${name} PRIVATE mpi_test_main)
    foreach(ranks IN LISTS ARGN)
        foreach(budget IN ITEMS 32M 48K 0)
            set(test mpi.${name}.${ranks}ranks.${budget})
            add_test(NAME ${test} COMMAND mpiexec -n ${ranks} $<TARGET_FILE:mpi_${name}>)
            set_tests_properties(${test} PROPERTIES TIMEOUT 300 ENVIRONMENT "WEIR_MEMORY=${budget};WEIR_MEMORY_STRICT=1")
        endforeach()
    endforeach()
endfunction()

if(TARGET mpi AND TARGET mpiexec)
    add_library(mpi_test_main STATIC support/mpi_main.cpp)
    target_link_libraries(mpi_test_main PUBLIC mpi GTest::gtest)
    target_include_directories(mpi_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
endif()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(suite IN LISTS suites)
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
