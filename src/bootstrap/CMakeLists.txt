weir_layer(bootstrap base)
