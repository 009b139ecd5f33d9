rehome_bundled_pager()
