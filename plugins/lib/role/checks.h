// What the source's and the target's checks before a stop have in common.
#pragma once

#include <functional>

#include "sdk/cpp/hooks/checks.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome {

struct Check {
  std::string id;  // That of the manifest item whose failure it foresees, if there is one.
  std::function<Status()> run;
};

// Runs all of them, and gives those that did not pass.
std::vector<Item> run_checks(Context& context, const HostName& host, const std::vector<Check>& checks);

// Why the app's runtime could not start it on this box; empty if the runtime knows no reason or cannot tell.
Result<std::string> why_cannot_start(Context& context, const Instance& instance);

// The instance without its env file, settings and key, so that only the app's `env` decides its variables.
Instance without_own_variables(Instance instance);

// In a move, the source leaves its facts in the store, encrypted. They are written again only if more than
// the directory's size has changed.
Status put_source_facts(Call& call, const Record& record, const SourceFacts& facts);
// Nothing until the source has gathered them. The source of an early release never does.
Result<std::optional<SourceFacts>> get_source_facts(Call& call, const Record& record);

}  // namespace rehome
