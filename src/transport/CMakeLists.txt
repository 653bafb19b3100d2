weir_layer(transport bootstrap base)
include(ofi/ofi.cmake OPTIONAL)
# A wide load of two fields that were just stored waits for every earlier store, as for one to a ring's distant line.
target_compile_options(weir_transport PRIVATE -fno-tree-slp-vectorize)
