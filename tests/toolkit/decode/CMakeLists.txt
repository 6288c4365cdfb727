heed_test(decode_test heed_decode)
