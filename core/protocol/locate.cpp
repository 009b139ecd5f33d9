#include "core/protocol/locate.h"

#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/instance_user.h"

namespace rehome {

Instance locate_instance(const Config& config, const HostName& host, const AppName& app,
                         const std::optional<Row>& row) {
  const auto known = config.apps.find(app.str());
  Instance instance =
      Disk(config.box.data_dir).locate(host, known != config.apps.end() ? known->second : App{app});
  if (!row) return instance;
  instance.port = row->port;
  find_own_user(Disk(config.box.data_dir), row->incarnation, instance);
  // Changing `dir` in the config moves no data, so the new directory is used only once the old one is gone.
  if (!row->dir.empty() && is_present(row->dir).value_or(true)) instance.dir = resolve_last_symlink(row->dir);
  return instance;
}

std::optional<Duration> standby_interval_of(const Config& config, const Row& row) {
  const auto known = config.apps.find(row.app.str());
  return known != config.apps.end() ? row.standby_interval(known->second) : row.standby_interval(App());
}

Status check_data_in_one_place(const Config& config, const Row& row) {
  const Instance configured = locate_instance(config, row.host, row.app, std::nullopt);
  std::error_code absent;
  if (row.dir.empty() || !configured.app.is_known() ||
      std::filesystem::equivalent(row.dir, configured.dir, absent) || !TRY(is_present(row.dir)) ||
      !TRY(holds_anything(configured.dir))) {
    return {};
  }
  return failure(Code::conflict,
                 "it has data both at {}, where it last ran, and at {}, where the config puts it; stop it, "
                 "and rename the stale one aside",
                 row.dir, configured.dir);
}

}  // namespace rehome
