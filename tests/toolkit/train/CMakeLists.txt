heed_test(train_test heed_train)
