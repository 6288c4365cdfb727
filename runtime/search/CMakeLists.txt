heed_library(heed_search heed_text)
# It scans the whole vocabulary at every step.
target_compile_options(heed_search PRIVATE -O2)
