rehome_test(watch_test LINK watch-parts)
