#include "core/protocol/start_gate.h"

#include <algorithm>
#include <set>

#include "core/protocol/store_proof.h"
#include "core/protocol/stub_rules.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {
namespace {

template <class Range, class T>
bool has(const Range& range, const T& wanted) {
  return std::find(range.begin(), range.end(), wanted) != range.end();
}

// Returns whether stubs account for every hook that the role lacks. The blocker that names those stubs then
// says enough, and a second one about the role is left out.
bool lacks_only_stubbed_hooks(const FleetEntry& box, const std::string& role,
                              const std::vector<std::string>& missing) {
  const auto stalls = [&](const FleetStub& wired) { return !wired.apps && has(wired.stalls, role); };
  return !missing.empty() && std::ranges::count_if(box.stubs, stalls) == std::ssize(missing);
}

// Runs every check of the start gate once, and collects the blockers. The order matters: later checks use the
// destination and the boxes that earlier ones chose.
class Planner {
 public:
  explicit Planner(const StartEvidence& evidence)
      : evidence_(evidence),
        record_(evidence.record),
        holder_(evidence.copy_bytes ? nullptr : evidence.fleet.find(record_.holder)) {}

  Plan plan() {
    plan_.host = record_.host;
    plan_.source = record_.holder;
    check_mode();
    resolve_destination();
    check_placement_rules();
    check_not_moving();
    check_fleet();
    choose_target();
    choose_sources();
    for (const BoxName& box : plan_.boxes) check_participant(*evidence_.fleet.find(box), "source", "sealer");
    if (target_ != nullptr) check_participant(*target_, "landing", "landing");
    check_eviction();
    check_stubs();
    check_keys();
    if (target_ != nullptr && target_ != holder_) check_target();
    check_guard(holder_);
    if (target_ != holder_) check_guard(target_);
    // Report the missing proof only if it is the sole blocker. Most others, such as a silent box, also
    // prevent the proof.
    if (evidence_.store_objection && plan_.blockers.empty() && !is_relocation())
      plan_.blockers.push_back(*evidence_.store_objection);
    list_left_behind();
    plan_.ok = plan_.blockers.empty();
    return plan_;
  }

 private:
  template <class... Args>
  void block(RefusalCode code, Format<Args...> sentence, const Args&... args) {
    plan_.blockers.push_back(refusal<Args...>(code, sentence, args...));
  }

  const FleetApp* app_on(const FleetEntry* box) const {
    return box != nullptr ? box->app(record_.app) : nullptr;
  }

  bool is_relocation() const { return evidence_.copy_bytes.has_value(); }

  void check_mode() {
    if (is_relocation() || has(evidence_.config.moves.modes, evidence_.mode)) return;
    block(RefusalCode::mode_disabled, "{} moves are switched off here; add `{}` to moves.modes",
          evidence_.mode, evidence_.mode);
  }

  void resolve_destination() {
    const auto& [box, region, either, allow_upgrade, shares_trial] = evidence_.destination;
    const std::array given{box.has_value(), region.has_value(), either.has_value()};
    if (std::count(given.begin(), given.end(), true) != 1) {
      return block(RefusalCode::invalid_destination, "name exactly one destination: a box or a region");
    }
    destination_ = box.value_or(region.value_or(either.value_or("")));
    if (const Result<std::string> valid = parse_label(destination_, "box or region"); !valid) {
      destination_.clear();
      return block(RefusalCode::invalid_destination, "{}", valid.error().reason);
    }
    if (const FleetEntry* named =
            region ? nullptr : evidence_.fleet.find(BoxName::parse(destination_).value())) {
      candidates_ = {named->box};
      region_ = named->region;
    } else if (!box) {
      for (const auto& [name, entry] : evidence_.fleet.boxes) {
        if (entry.region.str() == destination_) candidates_.push_back(name);
      }
      if (region || !candidates_.empty()) region_ = Region::parse(destination_).value();
      by_region_ = true;
    }
    const bool is_own_region = by_region_ && region_ == record_.region;
    if (is_own_region || (!region && destination_ == record_.holder.str())) {
      block(RefusalCode::already_there, "{} is already on box {} in region {}; name another box",
            record_.host, record_.holder, record_.region);
      destination_.clear();
    }
  }

  // Checks `movable` and `regions`. Each box has its own config, so this box, the holder and the target can
  // each forbid the move.
  void check_placement_rules() {
    std::vector<FleetApp> views;
    if (const auto here = evidence_.config.apps.find(record_.app.str());
        here != evidence_.config.apps.end()) {
      views.push_back({record_.app, here->second.movable, here->second.regions});
    }
    for (const FleetEntry* box :
         {holder_, candidates_.size() == 1 ? evidence_.fleet.find(candidates_[0]) : nullptr}) {
      if (const FleetApp* app = app_on(box)) views.push_back(*app);
    }
    const auto forbidding = std::find_if(views.begin(), views.end(), [&](const FleetApp& app) {
      return region_ && !app.regions.empty() && !has(app.regions, *region_);
    });
    if (forbidding != views.end()) {
      block(RefusalCode::region_not_allowed, "app {} may not run in region {}; choose one of {}", record_.app,
            *region_, join(forbidding->regions));
    }
    if (std::any_of(views.begin(), views.end(), [](const FleetApp& app) { return !app.movable; })) {
      block(RefusalCode::not_movable, "app {} is marked `movable: false`; change that to move it",
            record_.app);
    }
  }

  void check_not_moving() {
    std::vector<Slot> slots = evidence_.slots;
    if (record_.move) {
      block(RefusalCode::move_in_flight,
            "{} is already in move {}, in state {}; `rehome move follow {}` takes that to its end",
            record_.host, record_.move->id, record_.state(), record_.host);
      std::erase_if(slots, [&](const Slot& slot) { return slot.host == record_.host; });
    }
    if (record_.is_restarting() && !is_relocation())
      block(RefusalCode::move_in_flight, "{} is being restarted or upgraded; wait for that", record_.host);
    const Slot wanted{.host = record_.host, .asleep = evidence_.is_asleep()};
    if (auto objection = objection_to_slot(slots, wanted, evidence_.config.moves)) {
      plan_.blockers.push_back(*objection);
    }
  }

  // The region of a box with an unreadable entry is unknown, so that entry blocks any move whose boxes are
  // chosen by region.
  void check_fleet() {
    for (const auto& [box, why] : evidence_.fleet.unreadable) {
      const bool may_be_source =
          !is_relocation() && (evidence_.mode == Mode::offline || box == record_.holder);
      if (may_be_source || by_region_ || box.str() == destination_) {
        block(RefusalCode::fleet_unreadable,
              "{}, and that box may have to take part; restore the entry or remove it", why);
      }
    }
    if (holder_ == nullptr && !is_relocation() && !evidence_.fleet.unreadable.contains(record_.holder)) {
      block(RefusalCode::no_source_box, "box {}, which holds {}, is not in the fleet; start its agent",
            record_.holder, record_.host);
    }
  }

  void choose_target() {
    if (destination_.empty()) return;
    if (candidates_.empty()) {
      block(RefusalCode::no_target_box, "there is no {} '{}'; start its agent, or see `rehome box list`",
            evidence_.destination.region ? "box in a region" : "box or region", destination_);
    } else if (candidates_.size() > 1) {
      block(RefusalCode::ambiguous_target, "region {} has several boxes; name one of {}", destination_,
            join(candidates_));
    } else {
      target_ = evidence_.fleet.find(candidates_[0]);
      plan_.target = target_->box;
    }
  }

  void choose_sources() {
    if (holder_ != nullptr) plan_.boxes.push_back(record_.holder);
    if (evidence_.mode == Mode::live || is_relocation()) return;
    for (const auto& [name, entry] : evidence_.fleet.boxes) {
      if (entry.region == record_.region && &entry != holder_ && &entry != target_)
        plan_.boxes.push_back(name);
    }
  }

  void check_participant(const FleetEntry& box, const char* role, const char* other_role) {
    if (box.signed_off) {
      block(RefusalCode::box_silent,
            "box {} has had no agent since {}; start its agent, or `rehome box forget {}` if it is gone for "
            "good",
            box.box, box.at, box.box);
    } else if (box.is_silent(evidence_.now, evidence_.config.box.silent_after)) {
      block(RefusalCode::box_silent,
            "box {} has been silent since {}; start its agent and check its clock, or `rehome box forget {}` "
            "if it is "
            "gone for good",
            box.box, box.at, box.box);
    }
    if (!has(box.protocols, move_protocol)) {
      block(RefusalCode::box_too_old,
            "box {} runs rehome {}, whose formats differ from this one's; upgrade the older of the two",
            box.box, box.version);
    }
    std::set<std::string> needed{role, other_role};
    if (evidence_.mode == Mode::live) needed.insert("rollback");
    for (const std::string& name : needed) {
      const auto found = box.roles.find(name);
      if (found != box.roles.end() && found->second.armed) continue;
      const std::vector<std::string> missing =
          found != box.roles.end() ? found->second.missing : std::vector{name};
      if (lacks_only_stubbed_hooks(box, name, missing)) continue;
      block(RefusalCode::not_armed, "box {} has not armed the role {}{}; {}", box.box, name,
            missing == std::vector{name} ? "" : ", for want of " + join(missing),
            name == "rollback" ? "a live move needs it, so wire it or move with --offline"
                               : "run `rehome check` there");
    }
  }

  void check_eviction() {
    if (!record_.eviction) return;
    if (!is_relocation()) {
      block(RefusalCode::wrong_state,
            "{0} is evicted, so box {1} has no data to send; `rehome move run {0}` needs none", record_.host,
            record_.holder);
    } else if (target_ != nullptr && !target_->knows_eviction) {
      block(RefusalCode::box_too_old,
            "box {} runs rehome {}, which cannot take an evicted instance; upgrade it", target_->box,
            target_->version);
    }
  }

  void check_stubs() {
    const Move move{.mode = evidence_.mode,
                    .source = record_.holder,
                    .target = plan_.target.value_or(BoxName()),
                    .boxes = plan_.boxes,
                    .allow_upgrade = evidence_.destination.allow_upgrade};
    plan_.stubs = published_stubs(evidence_.fleet, record_.app, move);
    for (Refusal& objection : objections_to_stubs(evidence_.fleet, record_.app, move))
      plan_.blockers.push_back(std::move(objection));
  }

  void check_guard(const FleetEntry* box) {
    if (box == nullptr) return;
    for (const UnguardedService& service : box->unguarded) {
      if (service.host == record_.host)
        block(RefusalCode::not_guarded, "box {}: {}", box->box, service.advice);
    }
  }

  void check_keys() {
    if (is_relocation() && target_ != nullptr && target_->key_fingerprint != evidence_.key_fingerprint) {
      block(RefusalCode::key_mismatch,
            "box {} holds another key than this box; give every box the same key_file", target_->box);
    }
    if (holder_ == nullptr) return;
    if (target_ != nullptr && target_->key_fingerprint != holder_->key_fingerprint) {
      block(RefusalCode::key_mismatch,
            "box {} holds another key than box {}; give every box the same key_file", target_->box,
            holder_->box);
    } else if (evidence_.key_fingerprint != holder_->key_fingerprint) {
      block(RefusalCode::key_mismatch,
            "the key_file here is not the key of box {}, so no seal could be checked; copy it here",
            holder_->box);
    }
  }

  void check_target() {
    const BoxName& box = target_->box;
    if (auto objection = evidence_.cordons.objection_to(box)) plan_.blockers.push_back(*objection);
    if (target_->served(record_.host) != nullptr) {
      block(RefusalCode::target_has_host, "box {} already serves {}; its log says why it has not let go", box,
            record_.host);
    }
    const FleetApp* app = app_on(target_);
    if (app == nullptr) {
      block(RefusalCode::app_unknown, "box {} does not know app {}; add it to `apps` there", box,
            record_.app);
    } else if (!app->problem.empty()) {
      block(RefusalCode::app_unknown, "box {} cannot run app {}: {}", box, record_.app, app->problem);
    }
    if (!target_->data_store) {
      block(RefusalCode::no_data_store, "box {} has no data store; the regions that have one are: {}", box,
            join(regions_with_data_store()));
    }
    if (app != nullptr) check_room(*app);
    if (app != nullptr) check_tenants_stay_apart(*app);
    check_env_format();
  }

  void check_tenants_stay_apart(const FleetApp& there) {
    const FleetApp* here = app_on(evidence_.fleet.find(record_.holder));
    if (here == nullptr || !here->user_per_instance || there.user_per_instance) return;
    block(RefusalCode::app_unknown,
          "on box {}, other instances of app {} could read this one's data; give the app `user: "
          "per-instance` there too",
          target_->box, record_.app);
  }

  // The target must be able to read the env file. In a relocation, its format comes from the lost box's last
  // fleet entry.
  void check_env_format() {
    const FleetEntry* holder = evidence_.fleet.find(record_.holder);
    const ServedHost* served = holder != nullptr ? holder->served(record_.host) : nullptr;
    if (served == nullptr || served->env_format.empty() || has(target_->env_formats, served->env_format))
      return;
    block(RefusalCode::box_too_old,
          "box {} runs rehome {}, which cannot read an env file in the {} format; upgrade it", target_->box,
          target_->version, served->env_format);
  }

  void check_room(const FleetApp& app) {
    const ServedHost* served = holder_ != nullptr ? holder_->served(record_.host) : nullptr;
    plan_.bytes = evidence_.copy_bytes.value_or(
        evidence_.measured_bytes.value_or(served != nullptr ? served->bytes : 0));
    // Data that is staged on the target already occupies its space.
    const bool is_staged = record_.staging && record_.staging->target == target_->box;
    const bool needs_port = !app.sleeps || !evidence_.is_asleep();
    // If this host itself fills the target, its row is left from an aborted move, and is removed before this
    // move begins.
    if (needs_port && !app.filled_by.empty() && !has(app.filled_by, record_.host)) {
      block(RefusalCode::no_space,
            "box {} has no port or directory left for app {}; give it a port range, and {{host}} in `dir`",
            target_->box, record_.app);
    } else if (app.free_bytes < (is_staged ? 0 : plan_.bytes)) {
      block(RefusalCode::no_space,
            "{} needs {}, and box {} has {} beyond its moves.reserve; free some space there", record_.host,
            format_bytes(plan_.bytes), target_->box, format_bytes(std::max<int64_t>(0, app.free_bytes)));
    }
  }

  std::set<Region> regions_with_data_store() const {
    std::set<Region> regions;
    for (const auto& [name, entry] : evidence_.fleet.boxes) {
      if (entry.data_store) regions.insert(entry.region);
    }
    return regions;
  }

  void list_left_behind() {
    const FleetApp* app = app_on(holder_);
    if (app == nullptr) return;
    for (const std::string& glob : app->exclude)
      plan_.left.push_back({record_.holder, glob, "the app's `exclude` lists it"});
    for (const std::string& glob : app->outside)
      plan_.left.push_back({record_.holder, glob, "the app's `outside` lists it"});
  }

  const StartEvidence& evidence_;
  const Record& record_;
  const FleetEntry* holder_;  // Null in a relocation, and if the holder has no readable entry.
  const FleetEntry* target_ = nullptr;
  std::string destination_;  // The name as given, or "" once it has been refused.
  bool by_region_ = false;
  std::optional<Region> region_;
  std::vector<BoxName> candidates_;
  Plan plan_;
};

}  // namespace

bool StartEvidence::is_asleep() const {
  const FleetEntry* holder = fleet.find(record.holder);
  return holder != nullptr && holder->served_or_asleep(record).value_or(ServedHost()).asleep;
}

Refusable<StartEvidence> gather_for_start(Context& context, const Config& config, const Record& record,
                                          Mode mode, const Destination& destination) {
  StartEvidence evidence{config, record, mode, destination, context.now()};
  evidence.slots = TRY(read_active_slots(context));
  evidence.fleet = TRY(read_fleet(context));
  evidence.cordons = TRY(read_cordons(context));
  evidence.key_fingerprint = TRY(locally(Key::load(config.box.key_file))).fingerprint();
  const FleetEntry* holder = evidence.fleet.find(record.holder);
  if (const std::optional<BoxName> target = plan_move(evidence).target; target && holder != nullptr)
    evidence.store_objection = TRY(objection_to_store(context, *holder, *evidence.fleet.find(*target)));
  return evidence;
}

Plan plan_move(const StartEvidence& evidence) { return Planner(evidence).plan(); }

Lane lane_to(const StartEvidence& evidence, const BoxName& target) {
  const DataStore store = evidence.fleet.find(target)->data_store.value_or(DataStore());
  const std::optional<Staging>& staging = evidence.record.staging;
  const bool reusable = staging && staging->target == target && staging->lane.store == store;
  return reusable ? staging->lane : Lane{LaneId::random(), store};
}

Move planned_move(const StartEvidence& evidence, const Plan& plan, const MoveId& id,
                  const std::string& operator_name) {
  const Record& record = evidence.record;
  const FleetEntry& target = *evidence.fleet.find(plan.target.value());
  Move move{id,
            evidence.mode,
            State::none,
            record.region,
            target.region,
            record.holder,
            target.box,
            plan.boxes,
            lane_to(evidence, target.box),
            record.generation,
            operator_name,
            evidence.now};
  move.allow_upgrade = evidence.destination.allow_upgrade;
  move.shares_trial = evidence.destination.shares_trial;
  move.stubs = plan.stubs;
  move.source_store = evidence.fleet.find(record.holder)->data_store;
  if (const FleetApp* app = target.app(record.app)) move.soak = app->soak;
  // A live move names its sealer at once, because that box sends rounds from the start, and may set its
  // tombstone before the record shows `sealing`.
  if (evidence.mode == Mode::live) move.sealer = record.holder;
  return move;
}

}  // namespace rehome
