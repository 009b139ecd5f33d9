rehome_test(host_test LOADS plugin-helper fake-unruly fake-unruly-2 fake-crashing-load fake-meddler
                            fake-meddler-wraps fake-meddler-needs plugins)
