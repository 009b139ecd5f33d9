// Turning checks into lines of the manifest.
#pragma once

#include <functional>

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

// Runs `check`, which gives the item's detail. The raw error behind a reason goes to the log.
Item check_item(Context& context, const HostName& host, const char* id,
                const std::function<Result<std::string>()>& check);

// The first item that failed, or else the first that waits; null when all pass.
const Item* first_unmet(const std::vector<Item>& items);
// Sets the phase to failed or `busy`, and the reason, from the unmet item. Says whether there is one.
bool explain_unmet(Findings& findings, Phase busy);

}  // namespace rehome
