weir_layer(coll p2p)
# In a batch, GCC takes these sources for headers, and objects to the frames that it makes for their coroutines.
target_compile_options(weir_coll PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
