// The fixture of the move roles' tests: two boxes with the real plugins and one store, and an instance on the
// first. The test takes the agents' place. It calls each role pass by pass, and advances the record without
// asking a gate. No app runs: stubs answer for its start and its health.
#pragma once

#include <gmock/gmock.h>

#include <map>

#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/store/lease.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// Entries for a box's `hooks:`, by the hook's name.
using Bindings = std::map<std::string, std::string>;
// A description of each entry below a directory, by its relative path.
using Tree = std::map<std::string, std::string>;

// Describes what a move must preserve: types, modes, content, link targets and the times of plain files.
Tree tree_of(const Path& dir);
bool is_there(const Path& path);
ino_t inode_of(const Path& path);
// Runs SQL on a connection of its own, and returns the first column of the last row.
std::string run_sql(const Path& database, const std::string& sql);
// Opens a file for writing, as a stray process would.
std::optional<File> open_as_stray(const Path& file);

Phase phase_of(const RoleAnswer& answer);
std::optional<Step> proposed_step(const RoleAnswer& answer);
// Throws if the answer does not report the item.
Item item_of(const RoleAnswer& answer, std::string_view id);

// One box's view of the instance.
struct Side {
  explicit Side(TestBox& test_box);

  std::optional<Row> row() const;
  // Returns the operation that holds the row. Throws if there is no row.
  std::string hold() const { return row().value().hold; }
  bool is_fenced() const;
  std::vector<Timer> timers() const;
  Lease lease() const;
  Tree tree() const { return tree_of(instance.dir); }
  Path database() const { return instance.dir / "app.db"; }
  std::vector<std::string> parked_folders() const;

  Context& context;
  const BoxInfo& info;
  Disk disk;
  DiskId disk_id = DiskId::random();
  Instance instance;
  std::map<Part, Report> reports;  // The last one of each part.
};

// A role as one box plays it.
struct Role {
  Side& side;
  const RoleHook& hook;
  Part part;
};

class MoveTest : public ::testing::Test {
 protected:
  explicit MoveTest(const Bindings& on_source = {}, const Bindings& on_target = {});

  void start(Mode mode);
  // Applies a step to the record, as whichever actor may take it.
  void take(Step step, const Proposal& proposal = {});
  // Takes the step that the answer proposes. Throws if it proposes none.
  void accept(const RoleAnswer& answer);
  // Plays a move that goes well until the record enters `state`. No role has made a pass in that state yet.
  void advance_to(State state);
  // Runs the checks before an offline move's stop, and then the source's pass that stops the app.
  RoleAnswer stop_app();

  // Returns the request that the agent would make now.
  RoleRequest request_for(const Role& role) const;
  // Makes one pass, and stores no report.
  Result<RoleAnswer> ask(const Role& role) const;
  // Makes one pass, and stores its report.
  RoleAnswer pass(const Role& role);
  // Makes passes until the role proposes a step or no longer asks to be called again.
  RoleAnswer work(const Role& role);
  // Has the role clean up after the move that has ended.
  void settle(const Role& role) const;
  // Expects another pass to repeat the role's last report, and to write nothing on its box or in the store.
  void expect_repeat_changes_nothing(const Role& role) const;

  const Move& move() const { return record.move.value(); }
  std::string move_id() const { return (record.move ? record.move->id : record.last.value().id).str(); }
  // Returns the folder that the move parks into for the reason `why`, such as "source".
  Path parked(const Side& side, std::string_view why) const;
  bool has_journal(const Role& role) const;
  // Returns whether the box's marker would pass the start check.
  bool has_current_marker(const Side& side) const;
  Seal seal() const;
  std::vector<std::string> objects_of(const Lane& lane) const;
  // Flips one bit of an object in the store.
  void damage(const std::string& key) const;

  TestBox first_box;
  TestBox second_box;
  Side home{first_box};   // The move's source.
  Side away{second_box};  // Its target.
  Role source{home, hooks::source, Part::source};
  Role sealer{home, hooks::sealer, Part::sealer};
  Role landing{away, hooks::landing, Part::target};
  Record record;
  Tree original;  // The instance's directory before the move.

 private:
  void create_instance() const;
  void prepare_cut();
  void leave_state();
  Tree footprint_of(const Side& side) const;
};

}  // namespace rehome::testing
