#include "sdk/internal/box/parking.h"

#include <unistd.h>

#include "sdk/internal/box/instance_dir.h"

namespace rehome {
namespace {

// An earlier attempt that renamed `path` away may have failed before it synced the rename.
Status sync_earlier_try(const Path& path, const Path& place) {
  if (!TRY(is_present(place))) return {};
  TRY(sync_directory(place.parent_path()));
  return sync_directory(nearest_present(path.parent_path()));
}

// While move_to_new_directories() works on a parked directory, its entries are split between these two.
Path parking_from(const Path& place) { return place.native() + ".parking-from"; }
Path parking_to(const Path& place) { return place.native() + ".parking-to"; }

Result<Path> free_place(const Path& wanted) {
  Path place = wanted;
  for (int copy = 2; TRY(is_present(place)); ++copy) place = text("{}.{}", wanted, copy);
  return place;
}

}  // namespace

Status Parking::finish() const {
  const Path place = place_of(instance_.dir);
  if (TRY(is_present(parking_from(place))))
    TRY(move_to_new_directories(parking_from(place), parking_to(place)));
  if (!TRY(is_present(parking_to(place)))) return {};
  return rename_durably(parking_to(place), TRY(free_place(place)));
}

Path Parking::place_of(const Path& path) const {
  const Path work_dir = disk_.work_dir_for(is_within(path, instance_.dir) ? instance_.dir : path);
  return work_dir / "parked" / instance_.host.str() / label_ / path.filename();
}

Status Parking::park(const Path& path) const {
  TRY(finish());
  const Path wanted = place_of(path);
  if (!TRY(is_present(path))) return sync_earlier_try(path, wanted);
  const bool is_directory = path == instance_.dir;
  std::optional<Path> parked = path;
  if (is_within(wanted, instance_.dir)) {
    TRY(claim_work_dir(instance_.dir));
    if (is_directory) parked = TRY(gather_entries_to_park(context_, path));
  }
  if (!parked) return {};
  TRY(make_directories(wanted.parent_path()));
  const Path place = TRY(free_place(wanted));
  TRY(rename_durably(*parked, is_directory ? parking_from(wanted) : place));
  if (is_directory) {
    TRY(context_.fault_point("park.renamed"));
    TRY(finish());
  }
  context_.log(Level::info, text("{}: parked {} as {}", instance_.host, path, place));
  return context_.fault_point(is_directory ? "park.directory" : "park.file");
}

Status Parking::park_all() const {
  if (why_no_landing(instance_.dir).empty()) TRY(park(instance_.dir));
  return park_files();
}

Status Parking::park_files() const {
  for (const Path& path : {instance_.env_file, instance_.env_format_file, instance_.config_file,
                           instance_.key_file, instance_.marker_file}) {
    TRY(park(path));
    // Delete a half-written temporary copy. It may hold secrets, and has nothing that the real file lacks.
    TRY(remove_durably(temporary_of(path)));
  }
  ::rmdir(instance_.marker_file.parent_path().c_str());
  return {};
}

}  // namespace rehome
