rehome_test(host_test LOADS plugin-helper fake-unruly fake-unruly-2 fake-crashing-load)
