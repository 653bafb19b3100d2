weir_mpi_test(environment 2)
