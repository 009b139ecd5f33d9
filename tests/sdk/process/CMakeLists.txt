rehome_test(process_test)
