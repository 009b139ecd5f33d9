// What may be said in a page, which leaves the deployment.
#pragma once

#include <string>
#include <string_view>

namespace rehome {

// Replaces each absolute path and file: URL with "[path]". An alert often quotes an error's reason, and a
// reason names the file that it is about.
std::string without_paths(std::string_view sentence);

}  // namespace rehome
