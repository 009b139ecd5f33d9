// What an instance's commands are given: arguments, variables, user and directory.
#pragma once

#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/call.h"
#include "sdk/internal/os/command.h"

namespace rehome::runtime {

// With {port}, {host}, {dir} and {build} filled in.
std::string fill_placeholders(std::string pattern, const Instance& instance);
std::vector<std::string> fill_placeholders(std::vector<std::string> patterns, const Instance& instance);

Result<LaunchEnvironment> portable_environment(const Instance& instance);
inline Result<LaunchEnvironment> environment(Call& /*call*/, const InstanceRequest& request) {
  return portable_environment(request.instance);
}

// What every command gets, whatever the app and the instance set.
Variables basic_variables(const Instance& instance, const User& user);
// What the app gets, but for what comes from its user and from whoever starts it.
Result<Variables> launch_variables(const Instance& instance);
// One of the app's commands, as it is run here.
Result<Command> command_of(const Instance& instance, const std::vector<std::string>& arguments);

}  // namespace rehome::runtime
