weir_layer(base)
# Only text.cpp compiles fmt itself; every other file needs just its declarations.
target_include_directories(weir_base SYSTEM PUBLIC $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(weir_base PUBLIC WEIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(weir_base PUBLIC Threads::Threads)
