#include "sdk/internal/store/ssh_address.h"

#include "sdk/cpp/base/ascii.h"

namespace rehome {

Result<SshLogin> SshLogin::parse(std::string_view written) {
  SshLogin login;
  const size_t at = written.rfind('@');
  const bool has_user = at != std::string_view::npos;
  if (has_user) login.user = written.substr(0, at);
  std::string_view rest = written.substr(has_user ? at + 1 : 0);
  const size_t colon = rest.rfind(':');
  const bool has_port = colon != std::string_view::npos && !rest.ends_with(']');
  if (has_port) login.port = parse_digits(rest.substr(colon + 1)).value_or(0);
  rest = rest.substr(0, has_port ? colon : rest.size());
  const bool is_bracketed = rest.starts_with('[') && rest.ends_with(']');
  login.host = is_bracketed ? rest.substr(1, rest.size() - 2) : rest;
  if (!is_alphanumeric(login.host, is_bracketed ? ":." : ".-_") || login.host.starts_with('-') ||
      (has_user && (!is_alphanumeric(login.user, ".-_@") || login.user.starts_with('-'))) ||
      (has_port && (login.port == 0 || login.port > UINT16_MAX)))
    return failure(Code::invalid, "an SSH login has the form USER@HOST or USER@HOST:PORT, with no password");
  return login;
}

std::string SshLogin::str() const {
  return text("{}{}{}", user.empty() ? "" : user + "@",
              host.find(':') == std::string::npos ? host : text("[{}]", host),
              port == 0 ? "" : text(":{}", port));
}

std::vector<std::string> SshLogin::arguments() const {
  std::vector<std::string> words;
  if (!user.empty()) words = {"-l", user};
  if (port != 0) words.insert(words.end(), {"-p", std::to_string(port)});
  words.insert(words.end(), {"--", host});
  return words;
}

Result<SshStoreUrl> SshStoreUrl::parse(std::string_view url) {
  const auto [login, path] = split_once(url.substr(std::min(url.size(), ssh_scheme.size())), "/");
  if (!url.starts_with(ssh_scheme) || path.empty() || path.starts_with('~') ||
      path.find('\0') != std::string_view::npos)
    return failure(Code::invalid,
                   "an ssh:// store needs an absolute path, as in ssh://root@example.com/srv/rehome");
  return SshStoreUrl{TRY(SshLogin::parse(login)), normal_directory(text("/{}", path))};
}

Path normal_directory(const Path& path) {
  const Path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

}  // namespace rehome
