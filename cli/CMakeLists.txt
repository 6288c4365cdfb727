find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(heed ${sources})
target_link_libraries(heed PRIVATE heed_show heed_flags CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(heed PRIVATE HEED_VERSION="${PROJECT_VERSION}")
install(TARGETS heed COMPONENT program)
# These run once, and take much longer to optimise than to run.
set_source_files_properties(arguments.cpp commands.cpp PROPERTIES COMPILE_OPTIONS -O0)

heed_embed(heed completion_scripts.cpp completion/* [[  if (name == "@name@") return @literal@;]])
