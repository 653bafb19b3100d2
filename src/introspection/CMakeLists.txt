weir_layer(introspection base)

# libbacktrace comes with GCC. Its header is copied, since the other headers in that folder would not suit Clang.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libbacktrace.a
    OUTPUT_VARIABLE beside_compiler OUTPUT_STRIP_TRAILING_WHITESPACE)
get_filename_component(beside_compiler "${beside_compiler}" DIRECTORY)
find_library(BACKTRACE_LIBRARY libbacktrace.a HINTS ${beside_compiler} REQUIRED)
find_file(BACKTRACE_HEADER backtrace.h HINTS ${beside_compiler}/include REQUIRED)
configure_file(${BACKTRACE_HEADER} borrowed/backtrace.h COPYONLY)
target_include_directories(weir_introspection SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/borrowed)
target_link_libraries(weir_introspection PRIVATE ${BACKTRACE_LIBRARY})
target_link_options(weir_introspection INTERFACE LINKER:--wrap=dl_iterate_phdr)
