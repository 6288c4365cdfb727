# NVIDIA's libraries are loaded at run time, so building needs none of them.
heed_library(heed_cuda heed_core ${CMAKE_DL_LIBS})
target_link_libraries(heed_runtime PUBLIC heed_cuda)
