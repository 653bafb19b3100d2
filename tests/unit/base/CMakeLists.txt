weir_unit_test(base base)
target_compile_definitions(unit_base PRIVATE SETTINGS_PAGE="${PROJECT_SOURCE_DIR}/docs/settings.md")
