find_package(tomlplusplus 3.3 REQUIRED)

heed_library(heed_flags heed_text tomlplusplus::tomlplusplus)
# These run once, and take much longer to optimise than to run.
target_compile_options(heed_flags PRIVATE -O0)
