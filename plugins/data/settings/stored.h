// An instance's settings as the store holds them: a document inside an envelope.
#pragma once

#include "sdk/cpp/hooks/settings.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::settings {

// What is forged, damaged or another host's fails with Code::corrupt, and is never overwritten.
Result<Variables> read_variables(Context& context, const Key& key, const SettingsRequest& instance);
Status change_variables(Context& context, const Key& key, const ChangeSettingsRequest& change);

}  // namespace rehome::settings
