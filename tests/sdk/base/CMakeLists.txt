rehome_test(support_test)
