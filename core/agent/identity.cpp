#include "core/agent/identity.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/protocol/fleet.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/os/system_info.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

Path identity_lock_file(const Disk& disk) { return disk.root() / "disk.lock"; }

// Returns a digest of the firmware's UUID and the network cards' addresses, which a clone does not share. It
// is empty if the UUID cannot be read, which requires root.
std::string hardware_id() {
  std::string facts = read_file("/sys/class/dmi/id/product_uuid").value_or("");
  if (facts.empty()) return "";
  const Path interfaces = "/sys/class/net";
  std::set<std::string> addresses;
  for (const std::string& name : list_directory(interfaces).value_or(std::vector<std::string>())) {
    if (is_present(interfaces / name / "device").value_or(false))
      addresses.insert(read_file(interfaces / name / "address").value_or(""));
  }
  for (const std::string& address : addresses) facts += address;
  return sha256(facts).str();
}

Path machine_file(const Config& config) { return config.box.data_dir / "machine"; }

bool was_on_this_machine(const Config& config, const std::string& boot) {
  const std::string hardware = hardware_id();
  return !hardware.empty() && read_file(machine_file(config)).value_or("") == text("{} {}\n", boot, hardware);
}

}  // namespace

Result<std::optional<DiskIdentity>> read_disk_identity(const BoxInfo& box) {
  const Disk disk(box.data_dir);
  std::optional<DiskIdentity> identity = TRY(load_document<DiskIdentity>(disk.identity_file()));
  if (!identity || identity->box == box.name) return identity;
  return failure(Code::forbidden,
                 "{} belongs to box {}, not {}; restore `box`, or give this box a data_dir of its own",
                 disk.root(), identity->box, box.name);
}

Failure name_is_taken(const BoxName& box, const DiskId& owner) {
  return failure(
      Code::forbidden,
      "the box name {} belongs to disk {}, which is not this box's data_dir; choose another name, or run "
      "`rehome box forget {}` if that disk is gone for good",
      box, owner, box);
}

Status note_store_in_use(const BoxInfo& box, const std::string& url) {
  const Disk disk(box.data_dir);
  const FileLock lock = TRY(FileLock::take(identity_lock_file(disk)));
  std::optional<DiskIdentity> identity = TRY(read_disk_identity(box));
  if (!identity || std::ranges::count(identity->stores, url) > 0) return {};
  identity->stores.push_back(url);
  return save_document(disk.identity_file(), *identity);
}

Status check_is_no_clone(Context& context, const Config& config, const DiskId& disk,
                         const std::function<void()>& on_answer) {
  const auto is_elsewhere = [&](const std::optional<FleetEntry>& entry) {
    return entry && entry->disk == disk && entry->boot != boot_id().value_or("") &&
           entry->is_fresh(context.now(), config.box.silent_after) &&
           !was_on_this_machine(config, entry->boot);
  };
  const ObjectAddress address = keys::fleet_entry(config.box.name);
  const Result<std::optional<StoredBytes>> answer = get_bytes(context, address);
  if (answer) on_answer();
  const std::optional<StoredBytes> seen = answer.value_or(std::nullopt);
  if (!seen || !is_elsewhere(read_fleet_entry(context, config.box.name).value_or(std::nullopt))) return {};
  context.log(Level::info,
              "this box was heard from in another boot just now; listening for a clone before it starts");
  if (!await_heartbeat(context, config.box.name, seen->version, config.moves.heartbeat * 3 / 2)
           .value_or(false))
    return {};
  return failure(Code::forbidden,
                 "another machine runs box {} with a copy of this data_dir; give this one another name and "
                 "an empty data_dir",
                 config.box.name);
}

Status note_machine(const Config& config) {
  const std::string hardware = hardware_id();
  return hardware.empty() ? Status()
                          : write_durably(machine_file(config), text("{} {}\n", TRY(boot_id()), hardware));
}

Result<DiskId> claim_disk(const Config& config) {
  const Disk disk(config.box.data_dir);
  TRY(make_directories(disk.root(), passable_directory));
  const Path lock_file = identity_lock_file(disk);
  if (const auto found = TRY(inspect(lock_file)); found && found->st_uid != ::geteuid()) {
    return failure(Code::forbidden, "{} is kept by the user with id {}; run this as that user", disk.root(),
                   found->st_uid);
  }
  const FileLock lock = TRY(FileLock::take(lock_file));
  if (const std::optional<DiskIdentity> stored = TRY(read_disk_identity(config.box))) return stored->id;
  const DiskIdentity identity{DiskId::random(), config.box.name};
  TRY(save_document(disk.identity_file(), identity));
  return identity.id;
}

}  // namespace rehome
