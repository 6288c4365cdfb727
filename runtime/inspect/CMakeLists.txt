heed_library(heed_inspect heed_model)
