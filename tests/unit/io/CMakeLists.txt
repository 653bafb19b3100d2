weir_unit_test(io io)
