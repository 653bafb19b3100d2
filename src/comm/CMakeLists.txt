weir_layer(comm coll)
