weir_layer(datatype base)
# A fused multiply-add would make a result's bits depend on the processor, and on its position in the vector.
set_source_files_properties(op/kernels.cpp PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-O3")
if(WEIR_SANITIZE)
    # With these checks, GCC cannot tell at compile time that an object's address is not null.
    set_source_files_properties(predefined/predefined_types.cpp PROPERTIES
        COMPILE_OPTIONS -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute)
endif()
