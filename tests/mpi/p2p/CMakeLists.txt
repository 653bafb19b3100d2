weir_mpi_test(p2p 1 2 3 5)
