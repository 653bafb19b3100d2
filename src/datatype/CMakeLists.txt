weir_layer(datatype base)
