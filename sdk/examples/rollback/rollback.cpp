// A rollback role that has the bundled one do the work, and pages a warning once the data is home again.
//
// One call is a pass, in which the role does what the move's state asks of it. Any pass may be repeated, and
// clients wait meanwhile, so keep what you add idempotent and quick. See the SDK's hooks/roles.h.
#include "rehome/typed.hpp"

namespace {

using namespace rehome;

Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request, const Next<RoleHook>& next) {
  RoleAnswer answer = TRY(next(request));
  if (answer.proposal && answer.proposal->step == Step::recovered) {
    // An alert pages once for each move, however many passes raise it.
    Alert& alert = answer.alerts.emplace_back();
    alert.rule = "my-rollback";
    alert.subject = text("its data is back on box {}", call.box().name);
    alert.level = PageLevel::warning;
  }
  return answer;
}

sdk::Plugin describe() {
  Provider provider("my-rollback", "0.1.0");
  wrap(provider, hooks::rollback, run_pass);
  return provider.plugin();
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
