// replica.send: sends the blocks that differ from the base round's.
#pragma once

#include "plugins/data/replica/following.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::replica {

Result<SentDatabases> send_round(Context& context, const Key& key, const SendRequest& request,
                                 Followers& followers, int64_t scratch_reserve = 0);

}  // namespace rehome::replica
