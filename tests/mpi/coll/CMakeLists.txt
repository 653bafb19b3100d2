weir_mpi_test(coll 1 2 3 5)

# The algorithm depends on whether ranks outnumber cores, so both kinds run whatever the machine.
function(coll_test ranks cores budget filter)
    set(test mpi.coll.${ranks}ranks.${budget}.${cores}cores)
    add_test(NAME ${test} COMMAND mpiexec -n ${ranks} $<TARGET_FILE:mpi_coll> --gtest_filter=${filter})
    set_tests_properties(${test} PROPERTIES TIMEOUT 300
        ENVIRONMENT "WEIR_CORES=${cores};WEIR_MEMORY=${budget};WEIR_MEMORY_STRICT=1")
endfunction()

coll_test(3 1000 32M *)
coll_test(5 1000 0 *)
coll_test(8 1000 1M *)
coll_test(8 1 0 *)
# With a block pool: a large one, and one so small that most data takes several rounds.
coll_test(7 1 32M *)
coll_test(4 1 2M *)
# Too uneven for recursive doubling, with three levels of tree.
coll_test(17 1000 32M Movement.*:Reductions.*)
# More ranks than the in-flight limit.
coll_test(67 1 0 Movement.Alltoall*:Reductions.ReduceScatter*)

function(hosts_test name ranks hosts budget filter)
    add_test(NAME mpi.coll.${name} COMMAND mpiexec -launcher fork -hosts ${hosts} -iface lo -n ${ranks}
        $<TARGET_FILE:mpi_coll> --gtest_filter=${filter})
    set_tests_properties(mpi.coll.${name} PROPERTIES TIMEOUT 300
        ENVIRONMENT "WEIR_CORES=1;WEIR_NETWORK=tcp;WEIR_MEMORY=${budget};WEIR_MEMORY_STRICT=1;${ARGN}")
endfunction()

# Enough ranks to bundle irregular blocks, on uneven hosts that the round robin visits twice.
hosts_test(layered 19 a:2,b:3,c:1,d:2,e:2 0 Hosts.*:Movement.*v:Movement.Vector*:Intercomm.*)
# Blocks of 16, 4 and 2 ranks for Rabenseifner's algorithm.
hosts_test(flat 22 a:22 32M Hosts.* WEIR_SHM=off)
