find_package(nlohmann_json 3.11 REQUIRED)

heed_library(heed_model heed_runtime heed_frontend heed_io heed_text nlohmann_json::nlohmann_json)
