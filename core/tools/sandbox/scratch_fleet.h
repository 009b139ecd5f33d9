// A whole deployment in a scratch directory: a key, a store, and boxes with real agents that can run the
// sample app (plugins/testing/sample_app.cpp). `rehome sandbox` and the contract suites of `rehome plugin
// verify` both use it. It needs no root.
#pragma once

#include <deque>

#include "core/config/config.h"
#include "sdk/internal/os/process.h"

namespace rehome::sandbox {

constexpr const char* sample_app = "sample";
// Returns the name of the sample's one instance. No resolver answers for it.
HostName sample_host();
// Returns the path of the sample app's program.
Path sample_program();

struct FleetPlan {
  Path root;  // The directory for everything. It is also the agents' working directory.
  size_t boxes = 2;
  Value overlay;          // For every box. See overlay.h.
  std::string store;      // The URL of the store. If empty, it is a directory below `root`.
  Duration limit = 1min;  // How long a command, the start of an agent or that of the app may take.
};

struct FleetBox {
  std::string name;  // box-a, box-b and so on.
  Path dir;
  int64_t port = 0;  // The sample app's, on 127.0.0.1.
  Value settings;    // The content of its config file.
  Fd port_claim;     // Keeps other scratch fleets from choosing the same port.
  std::optional<Child> agent;

  Path config_file() const { return dir / "rehome.yaml"; }
  Path log_file() const { return dir / "agent.log"; }
};

// Not thread-safe. An agent is killed when the thread that started it ends.
class ScratchFleet {
 public:
  explicit ScratchFleet(FleetPlan plan) : plan_(std::move(plan)) {}
  ScratchFleet(const ScratchFleet&) = delete;
  ScratchFleet& operator=(const ScratchFleet&) = delete;
  // Kills the agents and stops the app on every box. The caller removes the directory.
  ~ScratchFleet();

  // Writes the key and each box's config. Call it first. It starts nothing.
  Status lay_out();
  // Lays `overlay` over one box's config. An agent that is running does not notice.
  static Status configure(FleetBox& box, const Value& overlay);
  // Fails with Code::invalid if the overlays do not give a valid config.
  static Result<Config> config_of(const FleetBox& box);

  // Creates the store, starts every agent, and blocks until they are ready.
  Status start();
  // Starts the box's agent, which must not be running, and does not wait for it.
  Status spawn_agent(FleetBox& box) const;
  // If the box's agent has ended since the last call, returns its exit status, as Child::wait() gives it.
  static std::optional<int> reap_agent(FleetBox& box);
  static std::string last_log_line(const FleetBox& box);

  // Runs `rehome` with the box's config. Fails with what it printed unless its exit status is 0.
  Status run(const FleetBox& box, const std::vector<std::string>& arguments) const;

  std::deque<FleetBox>& boxes() { return boxes_; }

 private:
  Status add_box();
  Status await_ready(FleetBox& box) const;
  Command command_for(const FleetBox& box, const std::vector<std::string>& arguments) const;

  FleetPlan plan_;
  std::deque<FleetBox> boxes_;
  bool has_started_ = false;
};

}  // namespace rehome::sandbox
