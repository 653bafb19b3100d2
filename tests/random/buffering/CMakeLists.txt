add_executable(random_buffering buffering.cpp)
target_link_libraries(random_buffering PRIVATE mpi_test_main Threads::Threads)

# The budget is strict, so a sender hangs unless its messages are buffered within the budget.
foreach(run IN ITEMS "shm;2;1000" "shm;5;1" "shm;9;1000" "tcp;3;1000" "mixed;5;1")
    list(POP_FRONT run transport ranks cores)
    set(test random.buffering.${transport}.${ranks}ranks.${cores}cores)
    add_test(NAME ${test} COMMAND mpiexec ${flags_${transport}} -n ${ranks} $<TARGET_FILE:random_buffering>)
    set_tests_properties(${test} PROPERTIES TIMEOUT 300
        ENVIRONMENT "WEIR_MEMORY=256M;WEIR_MEMORY_STRICT=1;WEIR_CORES=${cores};${settings_${transport}}")
endforeach()
