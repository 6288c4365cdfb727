find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)

heed_library(heed_io heed_runtime nlohmann_json::nlohmann_json ZLIB::ZLIB)
