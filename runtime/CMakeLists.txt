heed_library(heed_runtime heed_ir Threads::Threads)

heed_add_subfolders()
