// Where an instance is on this box.
#pragma once

#include "core/config/config.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome {

// For an app that this box does not know, the command is empty.
Instance locate_instance(const Config& config, const HostName& host, const AppName& app,
                         const std::optional<Row>& row);

// After data_dir or the app's `dir` was copied, there is no telling which copy has the last write.
Status check_data_in_one_place(const Config& config, const Row& row);

}  // namespace rehome
