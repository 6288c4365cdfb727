heed_library(heed_train heed_infer)
