weir_mpi_test(threads 1 2 3)
