add_custom_target(wrappers ALL)

# weir_wrapper(NAME LANGUAGE OTHER_NAME...)
function(weir_wrapper name language)
    configure_file(wrapper.sh ${PROJECT_BINARY_DIR}/bin/${name} @ONLY)
    install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/${name} DESTINATION bin)
    weir_other_names(wrappers bin ${name} ${ARGN})
endfunction()

weir_wrapper(mpicc C)
weir_wrapper(mpicxx C++ mpic++)
weir_wrapper(mpifort Fortran mpif77 mpif90)
