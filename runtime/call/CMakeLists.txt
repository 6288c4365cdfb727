heed_library(heed_call heed_inspect heed_train)
