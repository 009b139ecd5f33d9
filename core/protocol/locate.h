// Finds an instance's directory and files on this box, from the config and the instance's registry row. The
// agent and the commands use this before they touch an instance. It looks at the disk, but changes nothing.
#pragma once

#include "core/config/config.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome {

// Returns the instance's app, paths and port on this box. Pass the row if the box has one: it gives the port
// and, with `user: per-instance`, the uid. The directory that it names takes precedence over the config's for
// as long as it exists. If the config does not have `app`, the result has an app with an empty command.
Instance locate_instance(const Config& config, const HostName& host, const AppName& app,
                         const std::optional<Row>& row);

// Fails with Code::conflict if the row's directory exists and the config names another one that has data.
// That happens after somebody has copied data_dir or the app's `dir`. rehome cannot tell which copy has the
// last write, so the caller must neither start nor move the instance.
Status check_data_in_one_place(const Config& config, const Row& row);

// Returns the interval between the instance's standby copies, from its row or else from its app, or nothing
// if none are made.
std::optional<Duration> standby_interval_of(const Config& config, const Row& row);

}  // namespace rehome
