// Compares what a service needs on two machines, and copies what the new one lacks: its user, units and
// config files. Nothing that is there already is replaced.
#pragma once

#include "core/tools/machines/service_setup.h"

namespace rehome {

// A program is never copied, since it may need much else. A missing one is a blocker, and so is another
// version unless `allows_upgrade`.
Status plan_service_files(const Machine& from, const Machine& to, const ExaminedService& service,
                          bool allows_upgrade, Changes& changes);

}  // namespace rehome
