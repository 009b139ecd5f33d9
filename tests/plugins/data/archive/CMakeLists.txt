rehome_test(archive_test LINK archive-parts LOADS archive store-dir)
