#include "tests/plugins/roles/moves/fixture.h"

#include <fcntl.h>
#include <sqlite3.h>

#include "core/protocol/transitions.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/seals.h"

namespace rehome::testing {
namespace {

// No role needs nearly this many passes in one state.
constexpr int most_passes = 20;

std::string config_with(Bindings bindings) {
  bindings.emplace("runtime.start", "{stub: ok, result: {running: true}}");
  bindings.emplace("runtime.probe", "{stub: ok}");
  std::string yaml = "log_level: error\nallow_unsafe_stubs: true\nhooks:\n";
  for (const auto& [hook, binding] : bindings) yaml += text("  {}: {}\n", hook, binding);
  return yaml;
}

App shop_app() { return {.name = must(AppName::parse("shop")), .command = {"true"}, .health = {.soak = 0s}}; }

std::string describe_entry(const Path& path) {
  const struct stat found = must(inspect(path)).value();
  if (S_ISLNK(found.st_mode)) return text("link to {}", std::filesystem::read_symlink(path));
  if (S_ISDIR(found.st_mode)) return text("mode {:o}", found.st_mode);
  // A database moves as pages, so it does not keep its time.
  const int64_t written = path.extension() == ".db" ? 0 : Time::of(found.st_mtim).unix_ms;
  return text("mode {:o}, time {}, {}", found.st_mode, written, sha256(must(read_file(path))).str());
}

Actor actor_for(const Move& move, Step step) {
  for (const Actor actor : {Actor::source, Actor::sealer, Actor::target}) {
    if (may_take_step(move, step, actor)) return actor;
  }
  return Actor::person;
}

}  // namespace

Tree tree_of(const Path& dir) {
  Tree tree;
  if (!is_there(dir)) return tree;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(dir))
    tree[entry.path().lexically_relative(dir)] = describe_entry(entry.path());
  return tree;
}

bool is_there(const Path& path) { return must(is_present(path)); }

ino_t inode_of(const Path& path) { return must(inspect(path)).value().st_ino; }

std::string run_sql(const Path& database, const std::string& sql) {
  sqlite3* opened = nullptr;
  sqlite3_open(database.c_str(), &opened);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection(opened, sqlite3_close);
  const auto keep = [](void* kept, int, char** columns, char**) {
    *static_cast<std::string*>(kept) = columns[0] ? columns[0] : "";
    return 0;
  };
  std::string value;
  if (sqlite3_exec(opened, ("PRAGMA synchronous = OFF;" + sql).c_str(), keep, &value, nullptr) != SQLITE_OK)
    throw std::runtime_error(text("{}: {}", sql, sqlite3_errmsg(opened)));
  return value;
}

std::optional<File> open_as_stray(const Path& file) { return must(File::open(file, O_RDWR)); }

Phase phase_of(const RoleAnswer& answer) { return answer.findings.value().phase; }

std::optional<Step> proposed_step(const RoleAnswer& answer) {
  return answer.proposal ? std::optional(answer.proposal->step) : std::nullopt;
}

Item item_of(const RoleAnswer& answer, std::string_view id) {
  for (const Item& item : answer.findings.value().items) {
    if (item.id == id) return item;
  }
  throw std::runtime_error(text("the item {} is not reported: {}", id, answer.findings->reason));
}

Side::Side(TestBox& test_box)
    : context(test_box.context()),
      info(test_box.config().box),
      disk(info.data_dir),
      instance(disk.locate(must(HostName::parse("shop.example.com")), shop_app())) {}

std::optional<Row> Side::row() const { return must(context.call(hooks::registry_row, {instance.host})).row; }

bool Side::is_fenced() const { return must(context.call(hooks::runtime_status, {instance})).fenced; }

std::vector<Timer> Side::timers() const {
  return must(context.call(hooks::registry_timers, {instance.host})).timers;
}

Lease Side::lease() const { return must(LeaseSlot(context, info, instance.host).read()); }

std::vector<std::string> Side::parked_folders() const {
  return must(list_directory(disk.root() / "parked" / instance.host.str()));
}

MoveTest::MoveTest(const Bindings& on_source, const Bindings& on_target)
    : first_box(config_with(on_source)),
      second_box(first_box, config_with(on_target)),
      record{home.instance.host,
             "acme",
             home.instance.app.name,
             Incarnation::random(),
             home.info.region,
             home.info.name,
             1,
             1} {
  create_instance();
  original = home.tree();
}

void MoveTest::create_instance() const {
  const Instance& instance = home.instance;
  must(make_room_for(instance));
  must(write_durably(instance.dir / "notes.txt", "the first notes"));
  must(write_durably(instance.dir / "uploads/logo.png", "a logo", 0640));
  std::filesystem::create_symlink("uploads/logo.png", instance.dir / "logo");
  run_sql(home.database(), "CREATE TABLE orders(item); INSERT INTO orders VALUES ('tea')");
  must(write_durably(instance.env_file, "GREETING=hello\n"));
  must(home.context.call(hooks::settings_change, {record.host, record.incarnation, {{"COLOUR", "green"}}}));
  must(home.context.call(hooks::registry_ensure_row,
                         {record.host, record.app, record.incarnation, {}, instance.dir}));
  const Timer nightly{must(TimerName::parse("nightly")), 24h, "/nightly", Time::now() + 1h};
  must(home.context.call(hooks::registry_put_timer, {record.host, nightly}));
  const Marker marker{record.incarnation, record.generation};
  must(save_marker(instance, marker));
  must(prepare_start(home.context, home.info, home.disk_id, instance, marker));
}

void MoveTest::start(Mode mode) {
  Move planned{.id = MoveId::random(),
               .mode = mode,
               .from = home.info.region,
               .to = away.info.region,
               .source = home.info.name,
               .target = away.info.name,
               .boxes = {home.info.name},
               .lane = {LaneId::random()},
               .generation = record.generation,
               .requested_by = "test",
               .started_at = Time::now()};
  if (mode == Mode::live) planned.sealer = home.info.name;
  record = must(apply_transition(
      record, {Step::start, Actor::person, record.incarnation, planned, "test", Time::now()}));
}

void MoveTest::take(Step step, const Proposal& proposal) {
  Transition transition{step, actor_for(move(), step), record.incarnation, move(), "test", Time::now()};
  transition.move.sealer = home.info.name;
  transition.move.seal = proposal.seal;
  transition.move.stuck = proposal.reason;
  transition.move.warning = proposal.warning;
  record = must(apply_transition(record, transition));
}

void MoveTest::accept(const RoleAnswer& answer) {
  if (!answer.proposal) {
    throw std::runtime_error(
        text("no step is proposed in state {}: {}", record.state(), answer.findings.value().reason));
  }
  take(answer.proposal->step, *answer.proposal);
}

void MoveTest::advance_to(State state) {
  while (record.state() != state) leave_state();
}

RoleAnswer MoveTest::stop_app() {
  if (move().mode == Mode::offline) {
    pass(source);
    pass(landing);
  }
  return pass(source);
}

void MoveTest::prepare_cut() {
  for (int passes = 0; passes < most_passes; ++passes) {
    work(sealer);
    work(landing);
    if (pass(source).findings.value().ready) return;
  }
  throw std::runtime_error("the cut never began: " + away.reports.at(Part::target).findings.reason);
}

void MoveTest::leave_state() {
  switch (record.state()) {
    case State::preparing:
      prepare_cut();
      return take(Step::cut);
    case State::stopping:
      if (const Findings found = stop_app().findings.value(); !found.stopped)
        throw std::runtime_error("the stop is not proven: " + found.reason);
      return take(Step::seal);
    case State::sealing:
      return accept(work(sealer));
    case State::sealed:
      return take(Step::flip);
    case State::landing:
    case State::probing:
      return accept(work(landing));
    case State::landed:
      return take(move().mode == Mode::live ? Step::probe : Step::open);
    case State::open:
    case State::finishing:
      for (const Role* role : {&landing, &sealer, &source}) work(*role);
      return take(Step::finish);
    default:
      throw std::runtime_error(text("a move does not go forward from state {}", record.state()));
  }
}

RoleRequest MoveTest::request_for(const Role& role) const {
  const Side& side = role.side;
  RoleRequest request{record, side.instance, side.disk_id};
  if (side.reports.contains(role.part)) request.stored_report = side.reports.at(role.part);
  for (const auto& [part, report] : side.reports) request.reports.push_back(report);
  if (record.state() == State::preparing && role.part != Part::target && away.reports.contains(Part::target))
    request.reports.push_back(away.reports.at(Part::target));
  return request;
}

Result<RoleAnswer> MoveTest::ask(const Role& role) const {
  return role.side.context.call(role.hook, request_for(role));
}

RoleAnswer MoveTest::pass(const Role& role) {
  RoleAnswer answer = must(ask(role));
  if (!answer.findings) return answer;
  Side& side = role.side;
  Report report{record.host, move_id(),      role.part,       side.info.name,
                Time::now(), record.state(), *answer.findings};
  report.revision = record.revision;
  must(put_object(side.context, keys::report(record.host, move_id(), name_of(role.part), side.info.name),
                  report));
  side.reports[role.part] = report;
  return answer;
}

RoleAnswer MoveTest::work(const Role& role) {
  for (int passes = 0; passes < most_passes; ++passes) {
    RoleAnswer answer = pass(role);
    if (answer.proposal || !answer.again) return answer;
  }
  throw std::runtime_error(text("the role {} never comes to rest", role.hook.name));
}

void MoveTest::settle(const Role& role) const {
  RoleRequest request = request_for(role);
  request.settle = move_id();
  must(role.side.context.call(role.hook, request));
}

// A file that is written again with the same content differs in its inode or its time.
Tree MoveTest::footprint_of(const Side& side) const {
  const Path& root = side.disk.root();
  Tree footprint;
  for (const Path& dir : {root / "instances", root / "parked", side.disk.journals(), side.instance.run_dir,
                          first_box.store_dir()}) {
    for (const auto& [path, entry] : tree_of(dir))
      footprint[dir / path] = text("inode {}, {}", inode_of(dir / path), entry);
  }
  if (const std::optional<Row> row = side.row()) footprint["row"] = "held by " + row->hold;
  return footprint;
}

void MoveTest::expect_repeat_changes_nothing(const Role& role) const {
  SCOPED_TRACE(text("{} on box {} in state {}", role.hook.name, role.side.info.name, record.state()));
  const Tree before = footprint_of(role.side);
  const RoleAnswer answer = must(ask(role));
  EXPECT_EQ(to_json(encode(answer.findings.value())),
            to_json(encode(role.side.reports.at(role.part).findings)));
  EXPECT_EQ(footprint_of(role.side), before);
}

Path MoveTest::parked(const Side& side, std::string_view why) const {
  return side.disk.root() / "parked" / record.host.str() / text("{}-{}", move_id(), why);
}

bool MoveTest::has_journal(const Role& role) const {
  return is_there(role.side.disk.journal(record.host, move_id(), role.hook.name));
}

bool MoveTest::has_current_marker(const Side& side) const {
  return matching_marker(side.instance, record.incarnation, record.generation).has_value();
}

Seal MoveTest::seal() const { return must(read_seal(home.context, first_box.key(), record)); }

std::vector<std::string> MoveTest::objects_of(const Lane& lane) const {
  const Listing listing = must(home.context.call(hooks::store_list, {"", keys::lane(record.host, lane.id)}));
  std::vector<std::string> found;
  found.reserve(listing.objects.size());
  for (const ListedObject& object : listing.objects) found.push_back(object.key);
  return found;
}

void MoveTest::damage(const std::string& key) const {
  std::string bytes = must(get_bytes(home.context, keys::control(key))).value().bytes;
  bytes.back() ^= 1;
  must(put_bytes(home.context, keys::control(key), bytes));
}

}  // namespace rehome::testing
