# libmpicxx, for programs that were built with MPICH's header of C++ bindings. Weir installs no such header.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
weir_library(mpicxx 12 include ${sources})
target_link_libraries(mpicxx PUBLIC mpi)
# libmpicxx throws to the program, so it must share the program's C++ runtime. A RUNPATH here would keep the loader from
# finding that runtime through the program's RPATH.
target_link_options(mpicxx PRIVATE LINKER:--disable-new-dtags)
set_target_properties(mpicxx PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
