// The profiles in AWS's shared credentials and config files.
#pragma once

#include <map>
#include <string>

#include "sdk/internal/os/files.h"

namespace rehome::s3 {

// By their names in lower case.
using Properties = std::map<std::string, std::string>;

// What the file says under [NAME] and [profile NAME]; nothing if it is absent. An error gives the number of
// a line and never its text.
Result<Properties> read_profile(const Path& file, const std::string& name);

}  // namespace rehome::s3
