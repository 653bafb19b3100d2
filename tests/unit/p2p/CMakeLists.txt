weir_unit_test(p2p p2p)
