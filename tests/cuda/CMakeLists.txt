heed_test(cuda_test heed_test_support heed_io)
# The tests run on the stand-in, unless LD_LIBRARY_PATH leads to another driver.
set_target_properties(cuda_test PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR}/standin)
# A sanitizer makes the call to dlopen itself, and so does not see a RUNPATH. It does see an RPATH.
if(HEED_SANITIZE)
  target_link_options(cuda_test PRIVATE LINKER:--disable-new-dtags)
endif()
add_dependencies(cuda_test standin)

find_path(HEED_CUDA_HEADERS cublasLt.h PATHS /usr/local/cuda/include)
if(HEED_CUDA_HEADERS)
  target_include_directories(cuda_test SYSTEM PRIVATE ${HEED_CUDA_HEADERS})
endif()
