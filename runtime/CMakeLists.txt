heed_library(heed_runtime heed_core heed_passes heed_backend)

heed_add_subfolders()
