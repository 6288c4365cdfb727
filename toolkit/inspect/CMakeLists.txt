find_path(DTL_INCLUDE_DIR dtl/dtl.hpp REQUIRED)

heed_library(heed_inspect heed_runs)
target_include_directories(heed_inspect SYSTEM PRIVATE ${DTL_INCLUDE_DIR})
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # See .clang-tidy.
  set_source_files_properties(diff.cpp PROPERTIES COMPILE_OPTIONS
                              "-fdelayed-template-parsing;-Wno-delayed-template-parsing-in-cxx20")
endif()

heed_add_subfolders()
