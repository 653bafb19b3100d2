weir_mpi_test(comm 1 2 3 5 8)
