heed_library(heed_core heed_ir Threads::Threads)
