heed_test(runtime_tests heed_train)
