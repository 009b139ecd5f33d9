rehome_bundled_plugin(rehome_lib_store Poco::Net Poco::XML OpenSSL::SSL)
