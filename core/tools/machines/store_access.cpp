#include "core/tools/machines/store_access.h"

#include "core/tools/machines/installation.h"
#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/base/codec.h"
#include "sdk/internal/env/env_file.h"

namespace rehome {
namespace {

const Path ssh_key = layout::config_folder / "ssh/key";
const Path known_hosts = layout::config_folder / "ssh/known_hosts";

// Sets $file to the authorized_keys of the account $1.
constexpr std::string_view find_authorized_keys =
    R"sh(home=$(getent passwd "$1" | cut -d : -f 6); file=$home/.ssh/authorized_keys
)sh";
// Drops the lines whose last word is $2, and keeps the file's owner and mode.
constexpr std::string_view drop_authorized_key =
    R"sh(if grep -qs " $2\$" "$file"; then sed -i --follow-symlinks "/ $2\$/d" "$file"; fi
)sh";

std::string key_comment(const BoxName& box) { return text("rehome-box={}", box); }

// Returns nothing while the client has no key.
Result<std::optional<std::string>> authorized_line(const StoreAccess& access) {
  const std::optional<std::string> public_key = TRY(access.client.read(ssh_key.native() + ".pub"));
  if (!public_key) return std::nullopt;
  // The client may be less trusted than the server, so nothing but a key is taken from it.
  const auto [type, rest] = split_once(trim(*public_key), " ");
  const std::string_view key = split_once(rest, " ").first;
  if (type != "ssh-ed25519" || !is_alphanumeric(key, "+/="))
    return failure(Code::corrupt, "{}.pub on {} is not an Ed25519 key; remove it", ssh_key,
                   access.client.name());
  const std::string command = text("{}{} store serve {}", access.server.account() == "root" ? "" : "sudo -n ",
                                   shell_word(access.server_program), shell_word(access.directory));
  return text("restrict,{}command=\"{}\" {} {} {}",
              access.permissions.empty() ? "" : access.permissions + ",", replace_all(command, "\"", "\\\""),
              type, key, key_comment(access.client_box));
}

Status authorize(const StoreAccess& access) {
  const std::string line = TRY(authorized_line(access)).value_or("");
  TRY(access.server.run(text("{}{}{}", find_authorized_keys, drop_authorized_key, R"sh(umask 077
if [ ! -e "$file" ]; then mkdir -p "$home/.ssh"; touch "$file"; chown "$1" "$home/.ssh" "$file"; fi
[ -z "$(tail -c 1 "$file")" ] || echo >>"$file"
printf '%s\n' "$3" >>"$file"; sync "$file")sh"),
                        {access.server.account(), key_comment(access.client_box), line}));
  return {};
}

// Says nothing if the server cannot be asked for its settings.
Status check_ssh_server(const StoreAccess& access, Changes& changes) {
  const std::string settings =
      "\n" + TRY(access.server.run(R"(/usr/sbin/sshd -T -C "user=$1" 2>/dev/null || true)",
                                   {access.server.account()}));
  const auto value_of = [&](const char* name) {
    return split_once(split_once(settings, text("\n{} ", name)).second, "\n").first;
  };
  const std::string_view files = value_of("authorizedkeysfile");
  if (!files.empty() && files.find(".ssh/authorized_keys") == std::string_view::npos) {
    changes.blockers.push_back(text(
        "the SSH server of {} would not see rehome's key; add .ssh/authorized_keys to its AuthorizedKeysFile",
        access.server.name()));
  }
  const std::string_view forwarding = value_of("allowtcpforwarding");
  const bool forwards = (forwarding.empty() || forwarding == "yes" || forwarding == "all") &&
                        value_of("disableforwarding") != "yes";
  if (!access.permissions.empty() && !forwards) {
    changes.blockers.push_back(text(
        "the SSH server of {} forwards no ports; it needs AllowTcpForwarding yes, and no DisableForwarding",
        access.server.name()));
  }
  return {};
}

}  // namespace

Status plan_store_access(const StoreAccess& access, Changes& changes) {
  if (!is_printable_ascii(access.directory.native()))
    return failure(Code::invalid, "an SSH key cannot be tied to a directory whose name is not plain ASCII");
  if (!TRY(access.client.test("command -v ssh && command -v ssh-keygen")))
    changes.blockers.push_back(
        text("{} has no ssh; install the package openssh-client", access.client.name()));
  TRY(check_ssh_server(access, changes));
  const std::optional<std::string> line = TRY(authorized_line(access));
  if (!line) {
    changes.add_script(
        access.client, text("make the SSH key {}", ssh_key),
        R"((umask 022; mkdir -p "$2"); umask 077; mkdir -p "${1%/*}"; rm -f "$1"; ssh-keygen -q -t ed25519 -N "" -C rehome -f "$1")",
        {ssh_key, layout::config_folder});
  }
  if (line && TRY(access.server.test(text("{}{}", find_authorized_keys, R"(grep -qxF "$2" "$file")"),
                                     {access.server.account(), *line})))
    return {};
  changes.add(
      access.server,
      text("add that key to the authorized_keys of {}, for the store in {}{} only", access.server.account(),
           access.directory, access.permissions.empty() ? "" : " and the edge's two ports"),
      [access] { return authorize(access); });
  return {};
}

Status plan_known_host(const StoreAccess& access, const SshLogin& login, Changes& changes) {
  const std::string keys =
      TRY(access.server.run(R"(cat /etc/ssh/ssh_host_*_key.pub 2>/dev/null | cut -d " " -f 1,2)"));
  if (trim(keys).empty()) {
    changes.blockers.push_back(text(
        "{} has the store and no SSH server; install the package openssh-server, or run `rehome store move`",
        access.server.name()));
  }
  constexpr int64_t usual_port = 22;
  const std::string name =
      login.port == 0 || login.port == usual_port ? login.host : text("[{}]:{}", login.host, login.port);
  std::string lines;
  for (const std::string_view key : split(trim(keys), '\n')) lines += text("{} {}\n", name, key);
  TRY(changes.add_file(access.client, known_hosts, lines, 0644,
                       text("with the host keys of {}", access.server.name())));
  return {};
}

Status revoke_store_access(const Machine& server, const std::string& account, const BoxName& client_box) {
  TRY(server.run(text("{}{}", find_authorized_keys, drop_authorized_key),
                 {account, key_comment(client_box)}));
  return {};
}

std::vector<std::string> ssh_with_own_key(bool has_own_hosts) {
  std::vector<std::string> words{"ssh", "-i", ssh_key, "-o", "IdentitiesOnly=yes", "-o", "ControlPath=none"};
  if (has_own_hosts)
    words.insert(words.end(),
                 {"-o", text("UserKnownHostsFile={}", known_hosts), "-o", "StrictHostKeyChecking=yes"});
  return words;
}

std::string store_ssh_entry(bool has_own_hosts) {
  return text("  store-ssh:\n    library: store-ssh\n    config:\n      command: {}\n",
              to_json(encode(ssh_with_own_key(has_own_hosts))));
}

}  // namespace rehome
