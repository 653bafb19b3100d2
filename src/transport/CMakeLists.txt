weir_layer(transport bootstrap base)
