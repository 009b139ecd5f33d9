#include "tests/sim/stories.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

constexpr Micros longest_story = 30s;

template <class Enum>
Enum any_up_to(Enum last) {
  return static_cast<Enum>(dice().below(static_cast<uint64_t>(last) + 1));
}

// Each story has few kinds of trouble, and so enough of them to get somewhere.
class RandomStory {
 public:
  explicit RandomStory(Stage& stage) : stage_(stage), judge_(world().judge) {
    for (uint64_t kinds = 1 + dice().below(4); kinds > 0; --kinds)
      kinds_.push_back(any_up_to(Fault::segment_rotten));
    stage.faults().longest = dice().one_of<Micros>({100ms, 2s, 30s});
    world().store.longest_trip = dice().one_of<Micros>({200us, 2ms, 20ms});
    world().uses_wal = !dice().one_in(3);
  }

  void play() {
    world().at_moment = [this](Box& box, Moment moment) { return tempt_fate(box, moment); };
    const Process* meddler = nullptr;
    if (dice().one_in(2))
      meddler = &scheduler().start_process(world().desk->machine, "meddler", [this] { meddle(); });
    lead();
    is_over_ = true;
    scheduler().wake(judge_.news());
    while (meddler != nullptr && meddler->is_alive) scheduler().wait(meddler);
    stage_.settle();
  }

 private:
  // The box that is at work, more often than not.
  int tempt_fate(Box& box, Moment moment) {
    if (faults_left_ == 0 || !dice().one_in(odds_)) return 0;
    const Fault fault = dice().pick(kinds_);
    if (!fits(fault, moment)) return 0;
    const bool is_the_desk = &box == &*world().desk;
    const bool can_strike_desk = fault == Fault::partition || fault == Fault::unreliable_store;
    const bool strikes_here = fault == Fault::io_error || (is_the_desk ? can_strike_desk : !dice().one_in(4));
    if (fault < Fault::source_copy_changed || dice().one_in(8)) --faults_left_;
    return stage_.faults().strike(fault, strikes_here ? box : dice().pick(world().boxes));
  }

  void begin_move(Operator& person) {
    Box& target = another_box();
    if (dice().one_in(8) && person.stage(dice().one_in(4) ? another_box() : target))
      scheduler().sleep(dice().between(1ms, 1s));
    if (dice().one_in(30)) person.wish(Wish::stopped);
    if (dice().one_in(6)) target.sick_until = scheduler().now() + 5s;
    abort_in_.reset();
    if (dice().one_in(2)) abort_in_ = dice().one_in(2) ? State::probing : any_up_to(State::open);
    person.start(dice().one_in(3) ? Mode::offline : Mode::live, target);
  }

  // A live move shows these states only if it has to wait there, and only then can it be aborted in them.
  void hold_up_the_cut() {
    const Move& move = judge_.record().move.value();
    if (move.mode != Mode::live || move.state != State::stopping ||
        std::exchange(held_up_, move.id) == move.id)
      return;
    const Micros until = scheduler().now() + 3s;
    if (abort_in_ == State::sealing) world().find(move.source)->unreliable_until = until;
    if (abort_in_ == State::sealed) world().find(move.source)->unsteady_until = until;
    if (abort_in_ == State::landed) world().find(move.target)->unsteady_until = until;
  }

  void lead() {
    Operator person(stage_.desk_wiring(), stage_.faults());
    const Micros end = scheduler().now() + longest_story;
    const int moves = dice().one_of({1, 1, 1, 2, 2, 3});
    for (Micros pause = 10ms; judge_.moves_ended() < moves && scheduler().now() < end;) {
      const int64_t revision = judge_.record().revision;
      if (!judge_.record().move) {
        begin_move(person);
      } else if (abort_in_ == judge_.record().state()) {
        abort_in_.reset();
        if (dice().one_in(2)) scheduler().sleep(dice().between(1ms, 300ms));
        person.give(Verb::abort);
      } else {
        hold_up_the_cut();
        person.tend();
      }
      pause = judge_.record().revision != revision ? 10ms : std::min<Micros>(2 * pause, 2s);
      await_news(pause);
    }
  }

  // A second operator, who does not look first.
  void meddle() {
    Operator person(stage_.desk_wiring(), stage_.faults());
    const bool gives_boxes_up = dice().one_in(2);
    while (!is_over_) {
      await_news(2s);
      if (dice().one_in(2)) continue;
      scheduler().sleep(dice().between(100us, 100ms));
      const uint64_t deed = dice().below(8);
      if (deed < 4) person.give(any_up_to(Verb::abort));
      if (deed == 4) person.start(any_up_to(Mode::live), dice().pick(world().boxes));
      if (deed == 5) person.resolve(Resolution::retry);
      if (deed == 6 && judge_.record().state() == State::open) person.resolve(Resolution::accept_difference);
      if (deed == 7 && gives_boxes_up)
        person.resolve(dice().one_of({Resolution::source_lost, Resolution::target_lost}));
    }
  }

  Stage& stage_;
  Judge& judge_;
  std::vector<Fault> kinds_;
  uint64_t faults_left_ = 1 + dice().below(6);
  uint64_t odds_ = dice().one_of<uint64_t>({100, 300, 1000});
  std::optional<State> abort_in_;
  MoveId held_up_;
  bool is_over_ = false;
};

}  // namespace

void tell_random_story(Stage& stage) { RandomStory(stage).play(); }

}  // namespace rehome::sim
