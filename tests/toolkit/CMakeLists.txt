heed_add_subfolders()
