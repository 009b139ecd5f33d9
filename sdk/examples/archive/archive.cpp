// An archive that has the bundled one copy the files. It refuses a directory that holds a file named
// DO-NOT-MOVE, and logs how much each round sends. The SDK's hooks/data.h has the contracts.
#include "rehome/typed.hpp"

namespace {

using namespace rehome;

// A live move surveys the directory while the app still serves, so a refusal here costs no downtime.
Result<Survey> survey(Call& /*call*/, const TreeRequest& request,
                      const Next<Hook<TreeRequest, Survey>>& next) {
  if (TRY(is_present(request.dir / "DO-NOT-MOVE")))
    return failure(Code::forbidden, "the directory has a file DO-NOT-MOVE; remove it to allow the move");
  return next(request);
}

Result<SentFiles> send_files(Call& call, const SendRequest& request,
                             const Next<Hook<SendRequest, SentFiles>>& next) {
  const SentFiles sent = TRY(next(request));
  int64_t stored = 0;
  for (const Segment& segment : sent.segments) stored += segment.size;
  call.log(Level::info, text("my-archive sent {} for {}", format_bytes(stored), request.host));
  return sent;
}

sdk::Plugin describe() {
  Provider provider("my-archive", "0.1.0");
  wrap(provider, hooks::archive_survey, survey);
  wrap(provider, hooks::archive_send, send_files);
  for (const HookInfo& hook :
       Provider::Hooks{hooks::archive_apply, hooks::archive_patch, hooks::archive_assemble,
                       hooks::archive_check_permissions, hooks::archive_digest, hooks::archive_copy})
    pass_on(provider, hook);
  return provider.plugin();
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
