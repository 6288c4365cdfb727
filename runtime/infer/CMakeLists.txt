heed_library(heed_infer heed_model heed_search)
