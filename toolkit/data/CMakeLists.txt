heed_library(heed_data heed_runtime heed_text)

heed_add_subfolders()
