heed_test(data_test heed_data)
