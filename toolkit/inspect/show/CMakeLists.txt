heed_library(heed_show heed_inspect heed_train)

heed_embed(heed_show assets.cpp web/* [[  if (name == "@name@") return @literal@;]])
# These run once, and take much longer to optimise than to run.
set_source_files_properties(dot.cpp pages.cpp PROPERTIES COMPILE_OPTIONS -O0)
