#include "sdk/model/parking.h"

#include <unistd.h>

#include "sdk/model/instance_dir.h"

namespace rehome {
namespace {

// A try that renamed `path` away may have failed to sync that.
Status sync_earlier_try(const Path& path, const Path& place) {
  if (!TRY(is_present(place))) return {};
  TRY(sync_directory(place.parent_path()));
  return sync_directory(nearest_present(path.parent_path()));
}

}  // namespace

Path Parking::place_of(const Path& path) const {
  const Path workshop = disk_.workshop_for(is_within(path, instance_.dir) ? instance_.dir : path);
  return workshop / "parked" / instance_.host.str() / label_ / path.filename();
}

Status Parking::park(const Path& path) const {
  Path place = place_of(path);
  if (!TRY(is_present(path))) return sync_earlier_try(path, place);
  std::optional<Path> parked = path;
  if (is_within(place, instance_.dir)) {
    TRY(claim_workshop(instance_.dir));
    if (path == instance_.dir) parked = TRY(gather_to_leave(context_, path));
  }
  if (!parked) return {};
  const Path folder = place.parent_path();
  TRY(make_directories(folder));
  for (int copy = 2; TRY(is_present(place)); ++copy) place = folder / text("{}.{}", path.filename(), copy);
  TRY(rename_durably(*parked, place));
  context_.log(Level::info, text("{}: parked {} as {}", instance_.host, path, place));
  return context_.fault_point(path == instance_.dir ? "park.directory" : "park.file");
}

Status Parking::park_all() const {
  if (why_no_landing(instance_.dir).empty()) TRY(park(instance_.dir));
  return park_files();
}

Status Parking::park_files() const {
  for (const Path& path :
       {instance_.env_file, instance_.config_file, instance_.key_file, instance_.marker_file}) {
    TRY(park(path));
    // A half-written one holds secrets, and nothing that the whole one lacks.
    TRY(remove_durably(temporary_of(path)));
  }
  ::rmdir(instance_.marker_file.parent_path().c_str());
  return {};
}

}  // namespace rehome
