rehome_test(key_test)
