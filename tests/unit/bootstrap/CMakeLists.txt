weir_unit_test(bootstrap bootstrap)
