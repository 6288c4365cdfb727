heed_library(heed_backend heed_ir)
file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp)
target_sources(heed_backend PRIVATE ${cuda_sources})
target_include_directories(heed_backend SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(heed_backend PRIVATE LLVM)
# The object cache tells builds apart by this.
target_link_options(heed_backend INTERFACE LINKER:--build-id)
