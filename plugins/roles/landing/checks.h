// The target's checks that need neither a copy of the data nor a stopped app. A dry run and a move run the
// same ones. The items in items.cpp repeat several of them against the seal.
#pragma once

#include "plugins/lib/role/checks.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/lease.h"

namespace rehome::landing {

// Provides the hook landing.check, for a dry run.
Result<CheckAnswer> check(Call& call, const CheckRequest& request);

struct PreStopResult {
  std::vector<Item> unmet;
  bool checked = false;  // All checks have passed, including those that need the source's facts.
};

// Runs the checks in a move whose app still serves on the source. The row item must have passed. Once a live
// move has passed them, only the runtime's is repeated, because the items cover the rest.
Result<PreStopResult> check_before_stop(Call& call, const RoleRequest& request);

// The rest are shared with the items.

// Returns a `wait` error if another process has the app's port, which would otherwise show only after open.
// It skips an app with its own runtime or health command, since that may be behind a proxy.
Status require_free_port(Context& context, const Instance& instance);
// Returns a `wait` error if the owner of the lease `found` has not gone silent.
Status require_not_live(const LeaseSlot& slot, const Lease& found);
// Fails, naming the variables, unless the launch environment `here` equals the source's. `source` has keyed
// hashes. The variables in `exempt` and in this box's `box_env` may differ.
Status require_same_variables(const Key& key, const std::map<std::string, Digest>& source,
                              const std::vector<std::string>& exempt, const LaunchEnvironment& here);
// Fails if the directory has another path here than `source_dir`, and a variable or an argument of the app
// still names the old one.
Status require_no_old_path(const Instance& instance, const Variables& variables, const Path& source_dir);
// Fails unless both boxes declare the item `name` in their YAML.
Status require_declared(const Call& call, const Instance& instance, const std::string& name,
                        bool is_on_source, const BoxName& source);
// Formats the name of a build, which may be empty, for a message.
std::string named_build(const std::string& build);

}  // namespace rehome::landing
