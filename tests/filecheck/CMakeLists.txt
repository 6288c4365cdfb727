# Each .hir file is a graph with FileCheck directives in its comments. Its first line, such as
# `# run: batch,differentiate --gradients`, says what to do with it.
add_executable(run_passes run_passes.cpp)
target_link_libraries(run_passes PRIVATE heed_passes)

file(GLOB cases CONFIGURE_DEPENDS *.hir)
foreach(case ${cases})
  get_filename_component(name ${case} NAME_WE)
  add_test(NAME FileCheck.${name}
           COMMAND sh -c [["$0" "$2" | "$1" "$2"]]
                   $<TARGET_FILE:run_passes> ${LLVM_TOOLS_BINARY_DIR}/FileCheck ${case})
endforeach()
