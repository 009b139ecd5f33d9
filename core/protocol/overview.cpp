#include "core/protocol/overview.h"

#include <algorithm>

#include "sdk/internal/store/keys.h"

namespace rehome {
namespace {

Contact contact_with(const FleetEntry& entry, Time now, Duration silent_after) {
  if (entry.signed_off) return Contact::ended;
  if (entry.is_silent(now, silent_after)) return Contact::silent;
  // A short heartbeat gets a few seconds more, since a busy box or store may delay one write that long.
  const Duration missed =
      entry.heartbeat > 0ms ? entry.heartbeat + std::max<Duration>(entry.heartbeat, 5s) : silent_after;
  return now - entry.at >= std::min(missed, silent_after / 2) ? Contact::late : Contact::heard;
}

std::string count_of_instances(int64_t count) { return text("{} instance{}", count, count == 1 ? "" : "s"); }

std::string recover_command(const BoxName& box) { return text("rehome box recover {} --to DEST", box); }

std::optional<Problem> problem_of_contact(const BoxStatus& box) {
  if (box.contact == Contact::heard) return std::nullopt;
  const std::string age = short_age(box.heard_ms);
  if (box.contact == Contact::late) {
    return Problem{Severity::warning,
                   ProblemKind::box_late,
                   std::nullopt,
                   box.box,
                   text("it has missed its heartbeat, and was last heard {} ago", age),
                   "systemctl status rehome-agent",
                   box.box};
  }
  Problem problem{.severity = box.instances + box.moving > 0 ? Severity::error : Severity::warning,
                  .kind = ProblemKind::box_silent,
                  .box = box.box};
  if (box.contact == Contact::ended) {
    problem.kind = ProblemKind::box_ended;
    problem.summary =
        text("its agent ended {} ago, so nothing watches its {}", age, count_of_instances(box.instances));
    problem.command = "systemctl start rehome-agent";
    problem.run_on = box.box;
  } else if (box.instances > 0) {
    problem.summary = text(
        "it has been silent for {}, and holds {}; start its agent, or if the box is dead, "
        "recover from the standby copies",
        age, count_of_instances(box.instances));
    problem.command = recover_command(box.box);
  } else if (box.moving > 0) {
    problem.summary =
        text("it has been silent for {}, and is in a move; start its agent, or resolve the move", age);
    problem.command = "rehome move list";
  } else {
    problem.summary =
        text("it has been silent for {}, and holds nothing; start its agent, or forget it", age);
    problem.command = text("rehome box forget {}", box.box);
  }
  return problem;
}

void add_box_problems(const BoxStatus& box, std::vector<Problem>& problems) {
  if (const std::optional<Problem> problem = problem_of_contact(box)) problems.push_back(*problem);
  if (box.pending_pages == 0) return;
  problems.push_back({Severity::error, ProblemKind::pages_pending, std::nullopt, box.box,
                      text("{} of its pages {} not reached a pager", box.pending_pages,
                           box.pending_pages == 1 ? "has" : "have"),
                      "rehome page list", box.box});
}

// Adds the boxes and their problems, including boxes that only a record or a damaged entry tells of.
void add_boxes(const FleetSnapshot& snapshot, Overview& overview) {
  std::map<BoxName, int64_t> held;
  std::map<BoxName, int64_t> moving;
  std::map<BoxName, int64_t> asleep;
  for (const InstanceStatus& instance : snapshot.instances) {
    ++held[instance.box];
    if (instance.health == HealthState::asleep || instance.health == HealthState::evicted)
      ++asleep[instance.box];
    if (!instance.move) continue;
    ++moving[instance.move->source];
    ++moving[instance.move->target];
  }
  for (const auto& [name, entry] : snapshot.fleet.boxes) {
    overview.boxes.push_back({name, entry.region, contact_with(entry, snapshot.now, snapshot.silent_after),
                              std::max(0ms, snapshot.now - entry.at), snapshot.cordons.has(name), held[name],
                              moving[name], entry.pending_pages, entry.version, asleep[name]});
    overview.standby_copies += entry.unlisted_standby;
    overview.pending_pages += entry.pending_pages;
    add_box_problems(overview.boxes.back(), overview.problems);
  }
  for (const auto& [name, why] : snapshot.fleet.unreadable) {
    overview.problems.push_back(
        {Severity::error, ProblemKind::unreadable, std::nullopt, name, why, "rehome check", name});
  }
  for (const auto& [name, count] : held) {
    if (snapshot.fleet.boxes.contains(name) || snapshot.fleet.unreadable.contains(name)) continue;
    overview.problems.push_back(
        {Severity::error, ProblemKind::box_silent, std::nullopt, name,
         text(
             "it holds {}, but is not in the fleet; start its agent, or if the box is dead, recover from the "
             "standby copies",
             count_of_instances(count)),
         recover_command(name)});
  }
}

}  // namespace

Result<FleetSnapshot> read_snapshot(Context& context, const Config& config,
                                    const std::vector<Record>& records) {
  Fleet fleet = TRY(read_fleet(context));
  FleetSnapshot snapshot{context.now(), config.box.silent_after, std::move(fleet)};
  // Damaged cordons must not hide everything else. The commands that depend on them report it.
  const Result<Cordons> cordons = read_cordons(context);
  if (!failed_with(cordons, Code::corrupt)) snapshot.cordons = TRY(cordons);
  for (const Record& record : records) {
    if (record.move) {
      snapshot.instances.push_back(instance_status(TRY(gather_evidence(context, config, record))));
    } else {
      snapshot.instances.push_back(
          instance_status(record, snapshot.fleet, snapshot.now, snapshot.silent_after));
    }
  }
  return snapshot;
}

Overview overview_of(const FleetSnapshot& snapshot) {
  Overview overview{.instances = std::ssize(snapshot.instances)};
  add_boxes(snapshot, overview);
  for (const HostName& host : snapshot.unreadable) {
    overview.problems.push_back(
        {Severity::error, ProblemKind::unreadable, host, std::nullopt,
         text("its record, {}, is unreadable; restore it, or remove it and rebuild it on "
              "its box",
              keys::record(host).key),
         "rehome instance rebuild-records"});
  }
  for (const InstanceStatus& instance : snapshot.instances) {
    ++overview.health[std::string(name_of(instance.health))];
    if (instance.move) overview.moves.push_back(instance);
    if (instance.standby_age_ms) ++overview.standby_copies;
    if (instance.standby_overdue) ++overview.standby_overdue;
    overview.problems.insert(overview.problems.end(), instance.problems.begin(), instance.problems.end());
  }
  std::ranges::stable_sort(overview.problems, std::greater(), &Problem::severity);
  overview.ok = overview.problems.empty() || overview.problems.front().severity != Severity::error;
  return overview;
}

}  // namespace rehome
