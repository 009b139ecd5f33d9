// The plugin's access to this box's edge processes. Normally there is one. After a reload or an upgrade,
// those that have been replaced go on with the connections they have, so every change is told to all of them.
#pragma once

#include "plugins/routers/edge/messages.h"
#include "sdk/cpp/types/box.h"
#include "sdk/internal/os/unix_socket.h"

namespace rehome::edge {

// Holds a lock that keeps all other users of these processes out, also those in a command or an older wiring.
// So each process sees the changes in one order, and none falls between a snapshot and its successor's start.
//
// A process that does not answer within 10 s is killed. When a request returns, each process has therefore
// either carried it out or ended.
class EdgeProcesses {
 public:
  // The folder of the control sockets. A process ends when its socket is removed.
  static Path folder_of(const Setup& setup);
  // Blocks until the lock is free. If the folder is absent, there are no processes, and nothing is created.
  static Result<EdgeProcesses> open(const Path& folder);

  // The control sockets, oldest first. A process may have ended, and left its socket.
  const std::vector<Path>& sockets() const { return sockets_; }
  // Starts a process that waits for verbs::start, and returns its socket. The folder must exist.
  Result<Path> spawn(const Path& program, const std::string& user);

  // Returns nothing if the process has ended. `descriptors` are sent, and replaced by those of the answer.
  template <class Args, class Answer>
  Result<std::optional<Answer>> ask(const Path& socket, const Verb<Args, Answer>& verb,
                                    const std::type_identity_t<Args>& args,
                                    std::vector<Fd>* descriptors = nullptr) const {
    const std::optional<Value> answer = TRY(exchange(socket, {verb.name, encode(args)}, descriptors));
    if (!answer) return std::nullopt;
    return std::optional<Answer>(std::in_place, TRY(decode<Answer>(*answer)));
  }

  // Returns the answers of the processes that run, oldest first.
  template <class Args, class Answer>
  Result<std::vector<Answer>> ask_all(const Verb<Args, Answer>& verb,
                                      const std::type_identity_t<Args>& args) const {
    std::vector<Answer> answers;
    for (const Path& socket : sockets_) {
      if (std::optional<Answer> answer = TRY(ask(socket, verb, args))) answers.push_back(std::move(*answer));
    }
    return answers;
  }

  struct Current {
    Path socket;
    EdgeStatus status;
  };
  // Returns the newest process that accepts connections, if there is one.
  Result<std::optional<Current>> current() const;

 private:
  explicit EdgeProcesses(Path folder) : folder_(std::move(folder)) {}
  static Result<std::optional<Value>> exchange(const Path& socket, const ControlRequest& request,
                                               std::vector<Fd>* descriptors);

  Path folder_;
  std::optional<FileLock> lock_;
  std::vector<Path> sockets_;
};

}  // namespace rehome::edge
