// rehome-edge SOCKET USER: the edge's process, which only the edge plugin starts.
//
// It goes into the background, listens at the path SOCKET, and becomes USER, which is UID:GID or empty. The
// command then exits with 0. The process does nothing until the plugin sends it its settings and its sockets.
#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>

#include "plugins/routers/edge/server/server.h"
#include "sdk/cpp/base/ascii.h"

namespace rehome::edge {
namespace {

Status drop_privileges(std::string_view user) {
  if (!user.empty()) {
    const auto [uid, gid] = split_once(user, ":");
    if (::setgroups(0, nullptr) != 0 || ::setgid(static_cast<gid_t>(parse_digits(gid).value_or(-1))) != 0 ||
        ::setuid(static_cast<uid_t>(parse_digits(uid).value_or(-1))) != 0)
      return os_error(errno, "cannot become the `user`", user);
  }
  // The second keeps other processes of the same user from reading its key.
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0)
    return os_error(errno, "cannot restrict", "the process");
  return {};
}

// Writes one byte to `ready` once the process is set up. Returns only if the process could not be.
Status serve(const Path& socket, std::string_view user, const Fd& ready) {
  ::setsid();
  ::signal(SIGPIPE, SIG_IGN);
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  Fd control = TRY(listen_at(socket));
  const auto server = std::make_unique<Server>(std::move(control), TRY(File::open(socket, O_PATH)));
  const File nothing = TRY(File::open("/dev/null", O_RDWR));
  TRY(drop_privileges(user));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nothing.fd(), stream);
  if (::write(ready.get(), "!", 1) != 1) return {};
  server->run();
  return {};
}

int run(const std::vector<std::string>& arguments) {
  std::array<int, 2> ends{};
  if (arguments.size() != 3 || ::pipe(ends.data()) != 0) {
    std::fputs("rehome-edge is started by the agent; see docs/edge.md\n", stderr);
    return EXIT_FAILURE;
  }
  const Fd reader(ends[0]);
  Fd ready(ends[1]);
  if (::fork() != 0) {
    ready = Fd();
    char byte = 0;
    return ::read(reader.get(), &byte, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (const Status served = serve(arguments[1], arguments[2], ready); !served)
    std::fputs(served.error().str().c_str(), stderr);
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace rehome::edge

int main(int count, char** arguments) { return rehome::edge::run({arguments, arguments + count}); }
