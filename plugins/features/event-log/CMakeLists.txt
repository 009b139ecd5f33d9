rehome_bundled_plugin()
