weir_unit_test(datatype datatype)
