rehome_test(standby_test)
