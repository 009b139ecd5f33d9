#include "plugins/roles/watch/claims.h"

#include <algorithm>

#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome::watch {
namespace {

// Another watcher may still see a cause that this one no longer does.
constexpr Duration kept_for = 24h;

struct Claim {
  std::vector<BoxName> boxes;  // In the order in which they claimed it.
  HostName host;               // That the page names, which must not change while its cause lasts.
  Time at;
  bool untaken = false;  // By the last one's pagers.
  REHOME_FIELDS(boxes, host, at, untaken)

  bool is_of(const BoxName& box) const { return std::ranges::count(boxes, box) > 0; }
};

struct Claims {
  static constexpr int64_t format = 1;
  std::map<std::string, Claim> claims;  // By cause.
  REHOME_FIELDS(claims)
};

bool is_free(const Claim& claim, const Silences& silences) {
  const auto silence = claim.boxes.empty() ? silences.end() : silences.find(claim.boxes.back());
  return claim.boxes.empty() || claim.untaken || (silence != silences.end() && silence->second.witnessed);
}

bool is_among(const std::vector<InstanceAlert>& alerts, const Finding& finding, const HostName& host) {
  const InstanceAlert& own = finding.alert;
  return std::ranges::any_of(alerts, [&](const InstanceAlert& each) {
    return each.host == host && each.move == own.move && each.alert.rule == own.alert.rule &&
           each.alert.occasion == own.alert.occasion;
  });
}

void drop_stale(Claims& all, const std::vector<Finding>& findings, Time now) {
  std::erase_if(all.claims, [&](const auto& each) {
    return now - each.second.at > kept_for && std::ranges::count(findings, each.first, &Finding::cause) == 0;
  });
}

}  // namespace

Result<std::vector<InstanceAlert>> claim(Call& call, const std::vector<Finding>& findings,
                                         const Silences& silences,
                                         const std::vector<InstanceAlert>& untaken) {
  std::vector<InstanceAlert> own;
  if (findings.empty()) return own;
  const BoxName& box = call.box().name;
  const Time now = call.now();
  Claims standing;
  const auto add_claims = [&](const std::optional<Claims>& stored) -> Result<std::optional<Claims>> {
    standing = stored.value_or(Claims());
    const Value before = encode(standing);
    for (const Finding& finding : findings) {
      if (!finding.is_certain) continue;
      Claim& each =
          standing.claims.try_emplace(finding.cause, Claim{{}, finding.alert.host, now}).first->second;
      if (!each.is_of(box) && is_free(each, silences)) each.boxes.push_back(box);
      if (each.boxes.back() == box) each.untaken = is_among(untaken, finding, each.host);
    }
    if (encode(standing) == before) return std::nullopt;
    drop_stale(standing, findings, now);
    return standing;
  };
  TRY(swap_object<Claims>(call, keys::control(keys::watch_claims), add_claims));
  for (const Finding& finding : findings) {
    const auto found = standing.claims.find(finding.cause);
    if (found != standing.claims.end() && found->second.is_of(box))
      own.push_back({found->second.host, finding.alert.move, finding.alert.alert});
  }
  return own;
}

}  // namespace rehome::watch
