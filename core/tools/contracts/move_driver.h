// Moves the sample app between two scratch boxes as an operator would, while a client writes to it, and
// checks what has become of it. move_suite.cpp writes its cases in these terms.
#pragma once

#include "core/tools/contracts/lone_box.h"
#include "core/tools/operations/store_move_api.h"
#include "core/tools/sandbox/sample_client.h"

namespace rehome::contracts {

// Every wait fails once the move has stayed in one state for the trial's limit, and says what it waits for.
class MoveDriver {
 public:
  // `fleet` must be laid out and not yet started, and `config` is one of its boxes'.
  MoveDriver(Trial& trial, sandbox::ScratchFleet& fleet, const Config& config)
      : trial_(trial), fleet_(fleet), operator_(config), api_(operator_.task(), "verify") {}

  // Starts the agents, and an instance on the first box that has all that a move carries.
  Status set_up();

  // The box that served after the last check, and the other one.
  sandbox::FleetBox& holder() { return fleet_.boxes().at(holder_); }
  sandbox::FleetBox& other() { return fleet_.boxes().at(1 - holder_); }

  // Starts a move from the holder to the other box.
  Status start(Mode mode);
  Status abort();
  // Blocks until `is_reached`. Until then it gives an offline move each verb whose gate is open.
  Result<View> follow(const std::function<bool(const View&)>& is_reached);
  // Blocks until the app on `box` has acknowledged some more writes. Fails if a move ends meanwhile.
  Status await_writes_on(const sandbox::FleetBox& box);
  // Follows the move to its end, which must be one of `outcomes`. It then checks that only the right box
  // serves, with every acknowledged write and all else that the instance had.
  Status finish(std::initializer_list<MoveOutcome> outcomes);

  // From now on, an agent that is killed is started again. Otherwise its end is an error.
  void expect_kills() { expects_kills_ = true; }
  int restarts() const { return restarts_; }

 private:
  // What moves beside the directory, such as the timers. Maps each part's name in a finding to its value.
  using CarriedState = std::map<std::string, std::string>;

  Status create_instance();
  Status revive_agents();
  Result<CarriedState> carried_state();
  Status check_holder();
  std::string describe_stall(const Refusable<View>& view);

  Trial& trial_;
  sandbox::ScratchFleet& fleet_;
  BoxHooks operator_;
  StoreMoveApi api_;
  std::optional<sandbox::SampleWriter> writer_;
  size_t holder_ = 0;
  CarriedState carried_state_;
  bool expects_kills_ = false;
  int restarts_ = 0;
};

}  // namespace rehome::contracts
