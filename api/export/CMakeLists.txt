# What `heed export` and its libraries must agree on.
add_library(heed_image STATIC image.cpp processor.cpp)
target_link_libraries(heed_image PUBLIC heed_generate)

add_library(heed_loader OBJECT loader.cpp)
target_link_libraries(heed_loader PRIVATE heed_image heed_flags)

# The loader, and all of Heed that it uses, become one object file with the compiler's start and end
# files in it. A linker alone can then make a library of it.
set(archives heed_image heed_flags heed_generate heed_data heed_text heed_runtime heed_ir)
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archive_files)
set(objects $<TARGET_OBJECTS:heed_loader> $<TARGET_OBJECTS:heed_c_translate>)
set(runtime ${CMAKE_CURRENT_BINARY_DIR}/runtime.o)
set(header ${PROJECT_SOURCE_DIR}/api/c/heed.h)
add_custom_command(
  OUTPUT embedded.cpp
  BYPRODUCTS ${runtime}
  COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -o ${runtime} -Wl,--strip-debug,--force-group-allocation
          -l:crtbeginS.o ${objects} ${archive_files} -lgcc -l:libc_nonshared.a -l:crtendS.o
  COMMAND ${CMAKE_COMMAND} -DOBJECT=${runtime} -DHEADER=${header} -DOUT=embedded.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS heed_loader heed_c_translate ${objects} ${archives} ${header} embed.cmake
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(heed_export STATIC compile.cpp dependencies.cpp export.cpp header.cpp embedded.cpp)
target_link_libraries(heed_export PUBLIC heed_image heed_decode ${CMAKE_DL_LIBS})
target_compile_definitions(heed_export PRIVATE HEED_SANITIZE="${HEED_SANITIZE}")
target_link_libraries(heed PRIVATE heed_export)
