heed_library(heed_test_support heed_driver GTest::gtest)
