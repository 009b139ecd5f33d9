find_package(PkgConfig REQUIRED)
pkg_check_modules(LZ4 REQUIRED IMPORTED_TARGET GLOBAL liblz4)
rehome_bundled_plugin(rehome_lib_transfer PkgConfig::LZ4)
