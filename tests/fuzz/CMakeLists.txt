# With clang: cmake -B build/fuzz -DCMAKE_CXX_COMPILER=clang++-19 -DHEED_FUZZ=ON \
#   -DHEED_SANITIZE=address,undefined
option(HEED_FUZZ "Build the libFuzzer harnesses (needs clang)" OFF)
if(NOT HEED_FUZZ)
  return()
endif()

foreach(library heed_ir heed_frontend heed_io)
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

foreach(harness fuzz_spec fuzz_graph fuzz_tensors)
  add_executable(${harness} ${harness}.cpp)
  target_link_libraries(${harness} PRIVATE heed_frontend heed_io)
  target_link_options(${harness} PRIVATE -fsanitize=fuzzer)
endforeach()
