rehome_test(standby_test LINK standby-parts)
