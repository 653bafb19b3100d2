weir_layer(p2p transport datatype)
