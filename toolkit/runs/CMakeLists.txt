find_package(nlohmann_json 3.11 REQUIRED)

heed_library(heed_runs heed_driver heed_data nlohmann_json::nlohmann_json)
