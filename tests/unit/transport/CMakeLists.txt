weir_unit_test(transport transport)
