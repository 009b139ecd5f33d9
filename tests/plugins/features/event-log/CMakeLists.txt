rehome_test(event_log_test LOADS event-log store-dir)
