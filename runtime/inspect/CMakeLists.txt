find_path(DTL_INCLUDE_DIR dtl/dtl.hpp REQUIRED)

heed_library(heed_inspect heed_model)
target_include_directories(heed_inspect SYSTEM PRIVATE ${DTL_INCLUDE_DIR})
