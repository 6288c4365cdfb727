# The plugin lies at the same place relative to the program in the build tree and in a prefix.
file(RELATIVE_PATH plugins ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/heed)

heed_library(heed_cluster heed_runtime ${CMAKE_DL_LIBS})
target_compile_definitions(heed_cluster PRIVATE HEED_MPI_PLUGIN="${plugins}/libheed_mpi.so")

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND)
  add_library(heed_mpi MODULE mpi/transport.cpp)
  target_link_libraries(heed_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(heed_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                            ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${plugins})
  add_dependencies(heed_cluster heed_mpi)
  install(TARGETS heed_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR}/heed COMPONENT program)
endif()
