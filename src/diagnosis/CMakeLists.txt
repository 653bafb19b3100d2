weir_layer(diagnosis io rma introspection)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/report_page.html)
file(READ report/report_page.html page)
file(CONFIGURE OUTPUT report_page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
target_include_directories(weir_diagnosis PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# None of this is on a path that has to be fast.
target_compile_options(weir_diagnosis PRIVATE $<$<CONFIG:Release>:-Os>)
