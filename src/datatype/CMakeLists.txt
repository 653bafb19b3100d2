weir_layer(datatype base)
# A fused multiply-add would make a result's bits depend on the processor, and on its place in the vector.
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-O3")
