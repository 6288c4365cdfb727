find_package(nlohmann_json 3.11 REQUIRED)

# Text becomes a program's inputs without the compiler, so that models can ship without it.
add_library(heed_codec STATIC codec.cpp dataset.cpp)
target_link_libraries(heed_codec PUBLIC heed_core heed_text)

add_library(heed_model STATIC migration.cpp run_directory.cpp spec.cpp weights.cpp)
target_link_libraries(heed_model PUBLIC heed_codec heed_runtime heed_frontend heed_io
                      nlohmann_json::nlohmann_json)
