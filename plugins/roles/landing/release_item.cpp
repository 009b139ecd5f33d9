// The item release: the build that would run here is the sealed one.
#include "plugins/roles/landing/items.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/box/disk.h"

namespace rehome::landing {
namespace {

ItemResult compare(const ItemRequest& request, const std::string& here, const char* remedy) {
  const std::string& sealed = request.seal.value().build;
  const Move& move = request.record.move.value();
  if (here == sealed)
    return ItemAnswer{here.empty() ? "the app has no `version` command, so no build is compared" : ""};
  if (move.allow_upgrade) {
    return ItemAnswer{text("{}from {} to {}, as {} allowed", upgrade_mark, named_build(sealed),
                           named_build(here), move.requested_by)};
  }
  return failure(Code::conflict,
                 "the source ran {}, and this box would run {}; {}, or abort and move with --allow-upgrade",
                 named_build(sealed), named_build(here), remedy);
}

ItemResult release_published(Call& call, const ItemRequest& request) {
  const Seal& seal = request.seal.value();
  ArrivalRequest arrival{request.record, request.instance, {seal.build_state, seal.published_build}};
  const Expectation here = TRY(call.call(hooks::builds_expect, arrival));
  const ItemAnswer answer = TRY(compare(request, here.build ? here.build->version.str() : "",
                                        "if that was promoted during the move, move again"));
  if (here.link && here.link != here.path) {
    return failure(Code::conflict,
                   "a live link from an earlier stay names {}, and not {}; remove {} on box {}, or abort",
                   *here.link, here.path, Disk(call.box().data_dir).live_link(request.record.host),
                   call.box().name);
  }
  arrival.carried.build = here.build;
  if (!request.ahead) TRY(call.call(hooks::builds_adopt, arrival));
  return answer;
}

}  // namespace

std::string named_build(const std::string& build) {
  return build.empty() ? "no named build" : text("'{}'", build);
}

ItemResult release(Call& call, const ItemRequest& request) {
  if (request.instance.app.builds) return release_published(call, request);
  const Result<BuildName> found = call.call(hooks::runtime_version, {request.instance});
  // The command may need the directory, which has not landed yet.
  if (!found && request.ahead) return {};
  return compare(request, TRY(found).build, "install the same build here");
}

}  // namespace rehome::landing
