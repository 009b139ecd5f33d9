// A sealer that has the bundled one do the work, and logs the digest of each seal.
//
// One call is a pass, in which the role does what the move's state asks of it. Any pass may be repeated, and
// some run while clients wait, so keep what you add idempotent and quick. See the SDK's hooks/roles.h.
#include "rehome/typed.hpp"

namespace {

using namespace rehome;

Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request, const Next<RoleHook>& next) {
  const RoleAnswer answer = TRY(next(request));
  if (answer.proposal && answer.proposal->seal)
    call.log(Level::info, text("my-sealer sealed {} as {}", request.record.host, *answer.proposal->seal));
  return answer;
}

sdk::Plugin describe() {
  Provider provider("my-sealer", "0.1.0");
  wrap(provider, hooks::sealer, run_pass);
  return provider.plugin();
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
