#include "core/host/plugin_config.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/config/sections.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome {
namespace {

using config::Node;

Result<std::string> secret_in_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0')
    return failure(Code::not_found, "the environment variable {} is not set, or is empty",
                   config::shown(name));
  return value;
}

Result<std::string> secret_in_file(const Path& file) {
  constexpr size_t longest = size_t{64} << 10U;
  std::error_code absent;
  // A pipe or a device could keep every command waiting.
  if (std::filesystem::is_other(file, absent))
    return failure(Code::invalid, "the secret's file {} is not a regular file", file);
  Result<std::string> bytes = read_file(file, longest);
  if (!bytes) return bytes;
  if (bytes->ends_with('\n')) bytes->resize(bytes->size() - (bytes->ends_with("\r\n") ? 2 : 1));
  if (bytes->empty()) return failure(Code::invalid, "the secret's file {} is empty", file);
  return bytes;
}

std::string step_to(const Node& parent, size_t index) {
  return parent.kind == Node::Kind::map ? parent.items[index].key : std::to_string(index);
}

// Walks a config and builds both forms of a ResolvedConfig.
struct Resolver {
  std::vector<std::string>& secrets;
  std::vector<Mismatch>& unresolved;
  KeyPath trail;

  // `given` is the node as a value, in which a file's path is absolute.
  void resolve(const Node& node, const Value& given, Value& typed, Value& spelling) {
    // The config itself is never a secret, so `file` can be a plugin's only key.
    if (!trail.empty() && config::is_secret_reference(node)) {
      typed = spelling = Value::string(secret_of(given));
      return;
    }
    if (node.items.empty()) {
      typed = given;
      spelling = node.kind == Node::Kind::scalar ? Value::string(node.text) : given;
    }
    for (size_t i = 0; i < node.items.size(); ++i) {
      trail.push_back(step_to(node, i));
      const auto place_in = [&](Value& parent) -> Value& {
        return node.kind == Node::Kind::map ? parent.add(trail.back(), {}) : parent.append({});
      };
      resolve(node.items[i], given.items().at(i), place_in(typed), place_in(spelling));
      trail.pop_back();
    }
  }

  std::string secret_of(const Value& reference) {
    const Result<std::string> secret = read_secret(reference);
    if (secret) return secrets.emplace_back(*secret);
    unresolved.push_back({trail, secret.error().str()});
    return "";
  }
};

// Returns the line of the deepest node along `trail` that exists.
int line_at(const Node& node, std::span<const std::string> trail) {
  for (size_t i = 0; i < node.items.size() && !trail.empty(); ++i) {
    if (step_to(node, i) == trail.front()) return line_at(node.items[i], trail.subspan(1));
  }
  return node.line;
}

// These give the user, search paths, locale and certificates. None holds a credential.
constexpr std::array harmless_variables{"PATH",
                                        "HOME",
                                        "USER",
                                        "LOGNAME",
                                        "LANG",
                                        "LC_ALL",
                                        "LC_CTYPE",
                                        "TZ",
                                        "TMPDIR",
                                        "NO_PROXY",
                                        "SSL_CERT_FILE",
                                        "SSL_CERT_DIR",
                                        "CURL_CA_BUNDLE",
                                        "no_proxy",
                                        "LD_LIBRARY_PATH",
                                        "REHOME_CONFIG"};
constexpr std::array proxy_variables{"http_proxy", "https_proxy", "all_proxy",
                                     "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"};

void pass_on(const char* name, Variables& variables) {
  if (const char* value = std::getenv(name)) variables[name] = value;
}

}  // namespace

Result<std::string> read_secret(const Value& reference) {
  return reference.find("env") != nullptr ? secret_in_variable(reference["env"].as_string())
                                          : secret_in_file(reference["file"].as_string());
}

ResolvedConfig resolve_config(const PluginEntry& entry, std::vector<std::string>& secrets) {
  ResolvedConfig resolved;
  Resolver{secrets, resolved.unresolved}.resolve(entry.written, entry.config, resolved.typed,
                                                 resolved.spellings);
  return resolved;
}

Result<CheckedConfig> check_plugin_config(const ResolvedConfig& resolved,
                                          const std::optional<std::string>& schema) {
  CheckedConfig fitted{resolved.typed, resolved.unresolved};
  if (!schema) return fitted;
  const Result<Value> parsed = parse_json(*schema);
  if (!parsed) return caused_by(failure(Code::invalid, "its schema cannot be used"), parsed.error().reason);
  const bool is_given = !resolved.typed.is_null();
  const Value complete = with_defaults(
      *parsed, is_given ? TRY(coerce_to_strings(*parsed, resolved.typed, resolved.spellings)) : Value::map());
  // A config that is not given stays null, unless the schema has a default for it.
  if (is_given || !complete.keys().empty()) fitted.config = complete;
  for (const Mismatch& mismatch : TRY(mismatches_of(*parsed, complete))) {
    const auto is_here = [&](const Mismatch& secret) { return secret.trail == mismatch.trail; };
    if (std::none_of(resolved.unresolved.begin(), resolved.unresolved.end(), is_here))
      fitted.mismatches.push_back(mismatch);
  }
  return fitted;
}

Problems config_problems(const std::string& name, const PluginEntry& entry,
                         const std::vector<Mismatch>& all) {
  std::multimap<int, std::string> by_line;
  for (const Mismatch& mismatch : all) {
    const int line = line_at(entry.written, mismatch.trail);
    by_line.emplace(line > 0 ? line : entry.origin.line,
                    text("plugins.{}.config{}{}: {}", name, mismatch.trail.empty() ? "" : ".",
                         join(mismatch.trail, "."), mismatch.what));
  }
  Problems problems;
  for (const auto& [line, what] : by_line)
    problems.push_back(text("{}: {}", Origin{entry.origin.file, line}, escape_controls(what)));
  return problems;
}

Result<Variables> child_environment(const ListedVariables& listed, std::vector<std::string>& secrets) {
  Variables variables;
  for (const char* name : harmless_variables) pass_on(name, variables);
  for (const char* name : proxy_variables) {
    // A proxy's URL may hold a login.
    const char* url = std::getenv(name);
    if (url != nullptr && std::string_view(url).find('@') == std::string_view::npos) variables[name] = url;
  }
  for (const std::string& name : listed.pass_env) pass_on(name.c_str(), variables);
  for (const auto& [name, given] : listed.env) {
    const bool is_secret = given.kind() == Value::Kind::map;
    const Result<std::string> value = is_secret ? read_secret(given) : given.as_string();
    if (!value)
      return caused_by(failure(Code::unavailable, "env.{} has no value", name), value.error().str());
    if (value->find('\0') != std::string::npos)
      return failure(Code::unavailable, "env.{} has a NUL byte, which no variable can hold", name);
    if (is_secret) secrets.push_back(*value);
    variables[name] = *value;
  }
  return variables;
}

Status check_secrets_of(const ListedVariables& listed) {
  std::vector<std::string> secrets;
  TRY(child_environment(listed, secrets));
  return {};
}

}  // namespace rehome
