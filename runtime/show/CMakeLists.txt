heed_library(heed_show heed_inspect heed_train)

file(GLOB assets CONFIGURE_DEPENDS web/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(entries "")
foreach(path ${assets})
  get_filename_component(name ${path} NAME)
  file(READ ${path} text)
  string(APPEND entries "  if (name == \"${name}\") return R\"heed(${text})heed\";\n")
endforeach()
configure_file(assets.cpp.in assets.cpp @ONLY)
target_sources(heed_show PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
# These run once, and take much longer to optimise than to run.
set_source_files_properties(dot.cpp pages.cpp PROPERTIES COMPILE_OPTIONS -O0)
