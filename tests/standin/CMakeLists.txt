# A CUDA driver and a cuBLASLt that run on the CPU. Put ${PROJECT_BINARY_DIR}/standin on
# LD_LIBRARY_PATH to use them.
include(CheckCXXSourceRuns)
check_cxx_source_runs(
  "int main() { return !(__builtin_cpu_supports(\"avx2\") && __builtin_cpu_supports(\"fma\")); }"
  HEED_HOST_HAS_AVX2)

function(heed_standin_library target name version)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${target} SHARED ${sources})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin BUILD_RPATH_USE_ORIGIN ON)
  # A row of registers is read as whatever type an instruction names, and rounds as written.
  target_compile_options(${target} PRIVATE -O2 -fno-strict-aliasing -ffp-contract=off
    -fno-math-errno -fno-trapping-math -ftree-vectorize
    $<$<BOOL:${HEED_HOST_HAS_AVX2}>:-march=x86-64-v3>)
  # Handles outlive a dlclose(), as the real driver's do.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
endfunction()

heed_standin_library(standin_cuda cuda 1 machine ptx driver)
heed_standin_library(standin_cublas cublasLt 13 cublas)
target_link_libraries(standin_cuda PRIVATE Threads::Threads)
target_link_libraries(standin_cublas PRIVATE standin_cuda)
add_custom_target(standin DEPENDS standin_cuda standin_cublas)

heed_test(standin_tests standin_cuda standin_cublas)

# These hold the stand-in to NVIDIA's own code, and skip where that is not installed.
target_sources(standin_tests PRIVATE toolkit/cub_test.cpp toolkit/headers_test.cpp)
find_program(HEED_NVCC nvcc HINTS /usr/local/cuda/bin)
find_path(HEED_CUBLAS_HEADERS cublasLt.h HINTS /usr/local/cuda/include)
if(HEED_CUBLAS_HEADERS)
  target_include_directories(standin_tests SYSTEM PRIVATE ${HEED_CUBLAS_HEADERS})
endif()
set(ptx "")
if(HEED_NVCC)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/cub_kernels.ptx)
  add_custom_command(OUTPUT ${ptx} DEPENDS toolkit/cub_kernels.cu
    COMMAND ${HEED_NVCC} -ptx -arch=sm_80 -std=c++17 -DNDEBUG -o ${ptx}
            ${CMAKE_CURRENT_SOURCE_DIR}/toolkit/cub_kernels.cu)
  target_sources(standin_tests PRIVATE ${ptx})
endif()
set_source_files_properties(toolkit/cub_test.cpp PROPERTIES
  COMPILE_DEFINITIONS HEED_CUB_PTX="${ptx}")
