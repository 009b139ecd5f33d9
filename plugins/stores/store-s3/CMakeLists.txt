rehome_bundled_plugin(rehome_lib_store rehome_http Poco::XML)
