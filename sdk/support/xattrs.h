// A file's extended attributes in the `user` namespace. A last symlink is not followed.
#pragma once

#include <map>

#include "sdk/support/files.h"

namespace rehome {

using Xattrs = std::map<std::string, std::string>;
constexpr std::string_view xattr_namespace = "user.";

// The error of each is an errno. A file system without such attributes has none.
tl::expected<Xattrs, int> read_xattrs(const Path& path);
tl::expected<void, int> replace_xattrs(const Path& path, const Xattrs& wanted);

}  // namespace rehome
