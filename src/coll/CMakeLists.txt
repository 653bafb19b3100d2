weir_layer(coll p2p)
