weir_layer(comm base)
