#include "plugins/watch/claims.h"

#include <algorithm>

#include "sdk/model/keys.h"
#include "sdk/model/objects.h"

namespace rehome::watch {
namespace {

// Another watcher may still see a cause that this one no longer does.
constexpr Duration kept_for = 24h;

struct Claim {
  BoxName box;
  HostName host;  // That the page names, which must not change while its cause lasts.
  Time at;
  REHOME_FIELDS(box, host, at)
};

struct Claims {
  static constexpr int64_t format = 1;
  std::map<std::string, Claim> claims;  // By cause.
  REHOME_FIELDS(claims)
};

bool is_free(const Claims& all, const Finding& finding, const Silences& silences) {
  const auto present = all.claims.find(finding.cause);
  if (present == all.claims.end()) return true;
  const auto silence = silences.find(present->second.box);
  return silence != silences.end() && silence->second.witnessed;
}

void drop_stale(Claims& all, const std::vector<Finding>& findings, Time now) {
  std::erase_if(all.claims, [&](const auto& each) {
    return now - each.second.at > kept_for && std::ranges::count(findings, each.first, &Finding::cause) == 0;
  });
}

}  // namespace

Result<std::vector<InstanceAlert>> claim(Call& call, const std::vector<Finding>& findings,
                                         const Silences& silences) {
  std::vector<InstanceAlert> own;
  if (findings.empty()) return own;
  const BoxName& box = call.box().name;
  const Time now = call.now();
  Claims standing;
  const auto add_claims = [&](const std::optional<Claims>& stored) -> Result<std::optional<Claims>> {
    standing = stored.value_or(Claims());
    bool has_changed = false;
    for (const Finding& finding : findings) {
      if (!finding.is_certain || !is_free(standing, finding, silences)) continue;
      standing.claims.try_emplace(finding.cause, Claim{box, finding.alert.host, now}).first->second.box = box;
      has_changed = true;
    }
    if (!has_changed) return std::nullopt;
    drop_stale(standing, findings, now);
    return standing;
  };
  TRY(swap_object<Claims>(call, keys::control(keys::watch_claims), add_claims));
  for (const Finding& finding : findings) {
    const auto found = standing.claims.find(finding.cause);
    if (found != standing.claims.end() && found->second.box == box)
      own.push_back({found->second.host, finding.alert.move, finding.alert.alert});
  }
  return own;
}

}  // namespace rehome::watch
