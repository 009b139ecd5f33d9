// The Unix socket in data_dir through which a command on the same box reaches the running agent. Only the
// agent's user and root can connect. A request is one byte, and its answer is JSON up to the end of the
// stream.
#pragma once

#include <thread>

#include "core/host/outline.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

enum class AgentRequest : char { describe = 'd', reload = 'r' };

struct AgentAnswer {
  Path file;                          // The config file that the agent reads.
  Outline outline;                    // Of the config that is in force after the request.
  std::vector<std::string> changes;   // What a reload has changed.
  std::vector<std::string> problems;  // Why a reload was refused. It has then changed nothing.
  std::vector<std::string> warnings;  // What is wrong with the config in force, after a reload.
  REHOME_FIELDS(file, outline, changes, problems, warnings)
};

// The agent's end. It answers one request at a time, on a thread of its own, until it is destroyed.
class ControlSocket {
 public:
  using Handler = std::function<AgentAnswer(AgentRequest)>;

  // The caller must hold the lock on data_dir, since this replaces any socket that is there.
  static Result<std::unique_ptr<ControlSocket>> open(const Disk& disk, Handler handler);
  // Use open() instead.
  ControlSocket(Path path, Fd listener, Handler handler);
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket();

 private:
  void answer_requests(const std::stop_token& stop) const;

  Path path_;
  Fd listener_;
  Handler handler_;
  std::jthread thread_;
};

// The command's end. Fails with Code::not_found if no agent listens. If none has answered within `timeout`,
// the outcome is unknown.
Result<AgentAnswer> ask_agent(const Disk& disk, AgentRequest request, Duration timeout);

}  // namespace rehome
