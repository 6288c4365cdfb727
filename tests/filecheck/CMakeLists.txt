# Each .hir file is a graph with FileCheck directives in its comments. Its first line, such as
# `# heed opt --pass batch,differentiate`, says what to do with it.
file(GLOB cases CONFIGURE_DEPENDS *.hir)
foreach(case ${cases})
  get_filename_component(name ${case} NAME_WE)
  add_test(NAME FileCheck.${name}
           COMMAND sh -c [["$0" $(sed -n "1s/^# heed //p" "$2") "$2" | "$1" "$2"]]
                   $<TARGET_FILE:heed> ${LLVM_TOOLS_BINARY_DIR}/FileCheck ${case})
endforeach()
