#include "core/host/child_environment.h"

#include <array>
#include <cstdlib>

#include "core/host/plugin_config.h"

namespace rehome {
namespace {

// These say who runs the child, where things are, and how to speak. None holds a credential.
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

Result<Variables> variables_under_env(const ListedVariables& listed, std::vector<std::string>& secrets) {
  Variables variables;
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

}  // namespace

Result<Variables> child_environment(const ListedVariables& listed, std::vector<std::string>& secrets) {
  Variables variables;
  for (const char* name : harmless_variables) pass_on(name, variables);
  for (const char* name : proxy_variables) {
    // A proxy's URL may hold a login.
    const char* url = std::getenv(name);
    if (url != nullptr && std::string_view(url).find('@') == std::string_view::npos) variables[name] = url;
  }
  for (const std::string& name : listed.pass_env) pass_on(name.c_str(), variables);
  for (const auto& [name, value] : TRY(variables_under_env(listed, secrets))) variables[name] = value;
  return variables;
}

Status check_secrets_of(const ListedVariables& listed) {
  std::vector<std::string> secrets;
  TRY(variables_under_env(listed, secrets));
  return {};
}

}  // namespace rehome
