// Finds what would make a service's move fail or leave data behind, before anything is set up for it.
#pragma once

#include "core/tools/machines/service_setup.h"

namespace rehome {

// Adds a blocker for each database or folder of data that lies outside the service's directory, unless the
// declaration's `outside` has it.
Status check_data_outside(const Machine& to, const ExaminedService& service, Changes& changes);

// Adds a blocker if the machine lacks the room for the data, or another program has the service's port there.
Status check_room_and_port(const Machine& from, const Machine& to, const ServiceDeclaration& service,
                           Changes& changes);

}  // namespace rehome
