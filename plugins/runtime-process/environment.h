// What an instance's commands are given: arguments, variables, user and directory.
#pragma once

#include "sdk/model/hooks/runtime.h"
#include "sdk/support/command.h"

namespace rehome::runtime {

// With {port}, {host} and {dir} filled in.
std::string filled(std::string pattern, const Instance& instance);
std::vector<std::string> filled(std::vector<std::string> patterns, const Instance& instance);

Result<LaunchEnvironment> portable_environment(const Instance& instance);
// One of the app's commands, as it is run here.
Result<Command> command_of(const Instance& instance, const std::vector<std::string>& arguments);

}  // namespace rehome::runtime
