// replica.send: compares every block with the base round's, and sends those that differ.
#pragma once

#include "sdk/model/context.h"
#include "sdk/model/hooks/data.h"
#include "sdk/support/key.h"

namespace rehome::replica {

Result<SentDatabases> send_round(Context& context, const Key& key, const SendRequest& request);

}  // namespace rehome::replica
