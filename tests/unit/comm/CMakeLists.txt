weir_unit_test(comm comm)
