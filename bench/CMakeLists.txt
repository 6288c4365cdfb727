if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(peak peak.cpp)
  target_link_libraries(peak PRIVATE heed_runtime heed_backend)
endif()
