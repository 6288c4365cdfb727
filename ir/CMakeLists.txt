heed_library(heed_ir fmt::fmt)
