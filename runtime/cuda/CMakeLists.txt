# NVIDIA's libraries are loaded at run time, so building needs none of them.
heed_library(heed_cuda heed_runtime ${CMAKE_DL_LIBS})
