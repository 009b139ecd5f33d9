#include "sdk/cpp/types/box.h"

namespace rehome {

const char* release_version() { return REHOME_VERSION; }

}  // namespace rehome
