# Correct programs run under WEIR_CHECK as they do without it. In these suites Weir sends the most internal messages.
# The tests that are left out pass lengths that differ, which the check refuses with another error.
set(filter "--gtest_filter=-*OfAnotherLength*:*LengthsThatDiffer*")
foreach(run IN ITEMS "rma;mixed" "io;mixed" "coll;shm")
    list(POP_FRONT run suite transport)
    set(test mpi.${suite}.checked)
    add_test(NAME ${test} COMMAND mpiexec ${flags_${transport}} -n 4 $<TARGET_FILE:mpi_${suite}> ${filter})
    set_tests_properties(${test} PROPERTIES TIMEOUT 300 ENVIRONMENT "WEIR_CHECK=1;${settings_${transport}}")
endforeach()
