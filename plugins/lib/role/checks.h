// Shared parts of the checks that the source and landing roles run before the app is stopped, in a move and
// in a dry run. None of them changes the instance.
#pragma once

#include <functional>

#include "sdk/cpp/hooks/checks.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// One named check.
struct Check {
  // The id of the manifest item whose failure this check predicts, or else a name of its own.
  std::string id;
  std::function<Status()> run;
};

// Runs every check, even after a failure, and returns those that did not pass.
std::vector<Item> run_checks(Context& context, const HostName& host, const std::vector<Check>& checks);

// Returns why the app's runtime could not start it on this box. The result is empty if the runtime knows of
// no reason, or has no such check.
Result<std::string> why_cannot_start(Context& context, const Instance& instance);

// Returns RuntimeWarnings::parts, which is empty for an app that is not a service.
Result<std::map<std::string, std::string>> parts_of(Context& context, const Instance& instance);

// Returns the instance without its env file, settings and key, so that only the app's `env` decides its
// variables.
Instance without_own_variables(Instance instance);

// Stores the source's facts for the target's checks, encrypted. The write is skipped if the stored facts
// differ only in the directory's size. The record must have a move.
Status put_source_facts(Call& call, const Record& record, const SourceFacts& facts);
// Returns nothing until the source has stored its facts. A source that runs rehome 0.1 never does.
Result<std::optional<SourceFacts>> get_source_facts(Call& call, const Record& record);

}  // namespace rehome
