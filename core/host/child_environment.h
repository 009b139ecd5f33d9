// The environment of a script or of a plugin's helper process. It never holds the rest of this process's,
// which may have the store's keys.
#pragma once

#include "core/config/config.h"

namespace rehome {

// Returns the few variables that every child gets, overlaid with those that its entry lists. Adds the secrets
// that it reads to `secrets`. Fails if one is missing or empty.
Result<Variables> child_environment(const ListedVariables& listed, std::vector<std::string>& secrets);

// Fails as `child_environment` would.
Status check_secrets_of(const ListedVariables& listed);

}  // namespace rehome
