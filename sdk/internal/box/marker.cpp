#include "sdk/internal/box/marker.h"

#include "sdk/internal/box/instance_dir.h"

namespace rehome {

Result<Marker> matching_marker(const Instance& instance, const Incarnation& incarnation, int64_t generation) {
  const std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file));
  if (!marker) return failure(Code::forbidden, "its marker is missing");
  if (marker->incarnation != incarnation) {
    return failure(Code::forbidden, "its data belongs to an earlier instance of that name");
  }
  if (marker->generation != generation) {
    return failure(Code::forbidden, "its data is of generation {}, and the record has {}", marker->generation,
                   generation);
  }
  if (!TRY(is_in_place(instance.dir)))
    return failure(Code::forbidden, "its directory {} is missing", instance.dir);
  if (marker->had_workshop && !TRY(has_workshop(instance.dir)))
    return failure(Code::forbidden, "{} has lost its folder {}, as when its volume is not mounted",
                   instance.dir, workshop_name);
  return *marker;
}

Status save_marker(const Instance& instance, Marker marker) {
  marker.had_workshop = marker.had_workshop || TRY(has_workshop(instance.dir));
  return write_json_even_if_full(instance.marker_file, to_document(marker));
}

Status check_is_fit_to_move(const Instance& instance, const BoxName& box, const Incarnation& incarnation,
                            int64_t generation) {
  const Result<Marker> marker = matching_marker(instance, incarnation, generation);
  if (failed_with(marker, Code::forbidden)) {
    return failure(Code::conflict,
                   "box {} does not have the data that the record means: {}; bring that back, or abort", box,
                   marker.error().reason);
  }
  TRY(marker);
  return {};
}

}  // namespace rehome
