rehome_bundled_plugin(rehome_plugin_common Poco::Net Poco::XML OpenSSL::SSL)
