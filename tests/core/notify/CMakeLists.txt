rehome_test(notify_test LINK rehome_notify LOADS store-dir)
