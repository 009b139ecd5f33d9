#include "sdk/internal/os/children.h"

#include <sys/wait.h>
#include <unistd.h>

#include "sdk/internal/os/files.h"

namespace rehome {

std::vector<pid_t> child_processes() {
  std::vector<pid_t> children;
  siginfo_t any{};
  if (::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) return children;
  const std::string self = std::to_string(::getpid());
  for (const std::string& name : list_directory("/proc").value_or(std::vector<std::string>())) {
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const std::string stat = read_file(Path("/proc") / name / "stat").value_or("");
    // The program's name may hold anything. After it come the state and the parent.
    const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
    if (fields.size() > 2 && fields[2] == self) children.push_back(std::stoi(name));
  }
  return children;
}

}  // namespace rehome
