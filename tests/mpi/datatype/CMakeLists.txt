weir_mpi_test(datatype 1 3)
