#include "plugins/lib/process/credentials.h"

#include <iomanip>
#include <sstream>

namespace rehome {
namespace {

// Reads the numbers in a line of /proc/PID/status, such as "Uid: REAL EFFECTIVE SAVED FILESYSTEM".
std::vector<int64_t> numbers_after(std::string_view label, std::string_view status, int base = 10) {
  const size_t at = status.find(text("\n{}:", label));
  if (at == std::string_view::npos) return {};
  status.remove_prefix(at + label.size() + 2);
  std::istringstream line{std::string(status.substr(0, status.find('\n')))};
  std::vector<int64_t> numbers;
  for (int64_t number = 0; line >> std::setbase(base) >> number;) numbers.push_back(number);
  return numbers;
}

}  // namespace

Result<std::optional<Credentials>> credentials_of(const Process& process) {
  const std::string status = TRY(read_proc_file(process.proc / "status")).value_or("");
  const std::vector<int64_t> uids = numbers_after("Uid", status);
  const std::vector<int64_t> gids = numbers_after("Gid", status);
  const std::vector<int64_t> capabilities = numbers_after("CapEff", status, 16);
  const std::vector<int64_t> umask = numbers_after("Umask", status, 8);
  if (uids.empty() || gids.empty() || capabilities.empty()) return std::nullopt;
  return Credentials{uids.back(), gids.back(), numbers_after("Groups", status),
                     static_cast<uint64_t>(capabilities[0]), umask.empty() ? 022 : umask[0]};
}

}  // namespace rehome
