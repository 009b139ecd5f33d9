// Composes what an instance's commands run with: arguments, environment variables, user and working
// directory. All runtimes use it.
//
// The variables come from, in rising priority: the app's `env`, the instance key, the env file, the settings,
// those entries of `env` that have a placeholder, `box_env`, and rehome's own REHOME_ variables. An instance
// key in the env file also overrides one in the settings.
#pragma once

#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/process.h"

namespace rehome::runtime {

// Replaces {port}, {host}, {dir} and {build} with the instance's values.
std::string fill_placeholders(std::string pattern, const Instance& instance);
std::vector<std::string> fill_placeholders(std::vector<std::string> patterns, const Instance& instance);

// Returns the variables that must be equal on both boxes of a move, with their placeholders unfilled. Fails
// if the env file or the settings cannot be read or parsed.
Result<LaunchEnvironment> portable_environment(const Instance& instance);
// The handler of runtime.environment.
inline Result<LaunchEnvironment> environment(Call& /*call*/, const InstanceRequest& request) {
  return portable_environment(request.instance);
}

// Returns the variables that every command gets: the user's, a few of the agent's such as PATH, and
// REHOME_HOST, REHOME_PORT and REHOME_DIR. None comes from the instance's env file or settings.
Variables basic_variables(const Instance& instance, const User& user);
// Returns the app's variables, without those that describe its user or are inherited from the agent.
Result<Variables> launch_variables(const Instance& instance);
// Returns `arguments` as a command that runs like the app: as its user, in its directory, with all variables.
Result<Command> command_of(const Instance& instance, const std::vector<std::string>& arguments);

}  // namespace rehome::runtime
