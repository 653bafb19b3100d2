weir_layer(transport bootstrap base)
include(ofi/ofi.cmake OPTIONAL)
# A vectorized load of two fields that were just stored waits for all earlier stores, even slow stores to a ring.
target_compile_options(weir_transport PRIVATE -fno-tree-slp-vectorize)
