heed_library(heed_train heed_decode heed_cluster)

heed_add_subfolders()
