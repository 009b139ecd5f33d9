#include "plugins/lib/runtime/environment.h"

#include <cstdlib>

#include "sdk/internal/env/env_file.h"

namespace rehome::runtime {
namespace {

// {dir} is replaced last, because a directory's name may itself look like a placeholder.
std::vector<std::pair<std::string_view, std::string>> placeholders(const Instance& instance) {
  return {{"{port}", std::to_string(instance.port)},
          {"{host}", instance.host.str()},
          {"{build}", instance.build},
          {"{dir}", instance.dir}};
}

bool has_placeholder(std::string_view pattern, const Instance& instance) {
  for (const auto& [placeholder, value] : placeholders(instance)) {
    if (pattern.find(placeholder) != std::string_view::npos) return true;
  }
  return false;
}

void overlay(Variables& below, const Variables& above) {
  for (const auto& [name, value] : above) below[name] = value;
}

Result<Variables> variables_in(const Path& file, EnvFormat format) {
  const std::optional<std::string> content = TRY(read_if_present(file));
  return TRY(read_env_file(content.value_or(""), file.native(), format)).variables;
}

Result<Variables> instance_variables(const Instance& instance) {
  const std::string instance_key = TRY(read_if_present(instance.key_file)).value_or("");
  const EnvFormat format = TRY(load_env_format(instance.env_format_file)).value_or(EnvFormat::shell);
  const Variables env_file = TRY(variables_in(instance.env_file, format));
  const Variables settings = TRY(variables_in(instance.config_file, EnvFormat::shell));
  Variables variables;
  if (!trim(instance_key).empty()) variables[instance_key_variable] = trim(instance_key);
  overlay(variables, env_file);
  overlay(variables, settings);
  if (env_file.contains(instance_key_variable))
    variables[instance_key_variable] = env_file.at(instance_key_variable);
  return variables;
}

// The instance's own variables override the app's `env`, except for entries with a placeholder: a PORT that
// was left in an env file must not override the port that the instance was given.
Result<Variables> portable_variables(const Instance& instance) {
  Variables variables = TRY(instance_variables(instance));
  for (const auto& [name, pattern] : instance.app.env) {
    if (!variables.contains(name) || has_placeholder(pattern, instance)) variables[name] = pattern;
  }
  return variables;
}

Variables inherited_variables(const User& user) {
  Variables variables{{"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
                      {"HOME", user.home},
                      {"USER", user.name},
                      {"LOGNAME", user.name}};
  for (const char* name : {"PATH", "LANG", "LC_ALL", "TZ"}) {
    if (const char* value = std::getenv(name)) variables[name] = value;
  }
  return variables;
}

Variables placement_variables(const Instance& instance) {
  return {{"REHOME_HOST", instance.host.str()},
          {"REHOME_PORT", std::to_string(instance.port)},
          {"REHOME_DIR", instance.dir}};
}

}  // namespace

std::string fill_placeholders(std::string pattern, const Instance& instance) {
  for (const auto& [placeholder, value] : placeholders(instance)) {
    pattern = replace_all(std::move(pattern), placeholder, value);
  }
  return pattern;
}

std::vector<std::string> fill_placeholders(std::vector<std::string> patterns, const Instance& instance) {
  for (std::string& pattern : patterns) pattern = fill_placeholders(pattern, instance);
  return patterns;
}

Result<LaunchEnvironment> portable_environment(const Instance& instance) {
  LaunchEnvironment environment;
  environment.variables = TRY(portable_variables(instance));
  for (const auto& [name, pattern] : instance.app.box_env) {
    environment.variables.erase(name);
    environment.box_variables.push_back(name);
  }
  for (const auto& [name, value] : placement_variables(instance)) environment.variables.erase(name);
  return environment;
}

Variables basic_variables(const Instance& instance, const User& user) {
  Variables variables = inherited_variables(user);
  overlay(variables, placement_variables(instance));
  return variables;
}

Result<Variables> launch_variables(const Instance& instance) {
  Variables variables = TRY(portable_variables(instance));
  for (const auto& [name, pattern] : instance.app.env) {
    if (has_placeholder(pattern, instance)) variables[name] = fill_placeholders(pattern, instance);
  }
  for (const auto& [name, pattern] : instance.app.box_env)
    variables[name] = fill_placeholders(pattern, instance);
  overlay(variables, placement_variables(instance));
  return variables;
}

Result<Command> command_of(const Instance& instance, const std::vector<std::string>& arguments) {
  Command command{.arguments = fill_placeholders(arguments, instance), .directory = instance.dir};
  command.user = TRY(find_user(instance.app.user));
  if (instance.app.user_per_instance) command.user->home = instance.dir;
  command.environment = basic_variables(instance, *command.user);
  overlay(*command.environment, TRY(launch_variables(instance)));
  return command;
}

}  // namespace rehome::runtime
