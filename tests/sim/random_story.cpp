#include "tests/sim/sleep_plot.h"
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
      kinds_.push_back(any_up_to(world().has_edges ? Fault::stray : Fault::segment_rotten));
    stage.faults().longest = dice().one_of<Micros>({100ms, 2s, 30s});
    world().store.longest_trip = dice().one_of<Micros>({200us, 2ms, 20ms});
    world().uses_wal = !dice().one_in(3);
    for (Box& box : world().boxes) {
      if (dice().one_in(4)) box.mount_volume();
    }
    if (world().has_edges && !plot_.emplace(stage).has_faults()) faults_left_ = 0;
  }

  void play() {
    world().at_moment = [this](Box& box, Moment moment) { return tempt_fate(box, moment); };
    const Process* meddler = nullptr;
    if (dice().one_in(2))
      meddler = &scheduler().start_process(world().desk->machine, "meddler", [this] { meddle(); });
    if (plot_) plot_->begin();
    lead();
    is_over_ = true;
    scheduler().wake(judge_.news());
    while (meddler != nullptr && meddler->is_alive) scheduler().wait(meddler);
    if (plot_) plot_->end();
    if (!plot_) stage_.end();
    // Most stories do without, as it costs much time.
    if (dice().one_in(plot_ ? 3 : 8)) stage_.settle();
  }

 private:
  // A quarter of the stories about sleep have none, so that no request may fail.
  bool has_faults() const { return !plot_ || plot_->has_faults(); }
  bool has_kind(Fault fault) const { return std::ranges::count(kinds_, fault) > 0; }

  // The box that is at work, more often than not.
  int tempt_fate(Box& box, Moment moment) {
    if (!has_faults()) return 0;
    hold_up_for_abort(box, moment);
    let_backup_in(box);
    if (moment == Moment::store_call && dice().one_in(16)) tempt_vandal();
    if (faults_left_ == 0 || !dice().one_in(odds_)) return 0;
    const Fault fault = dice().pick(kinds_);
    if (!fits(fault, moment)) return 0;
    const bool is_the_desk = &box == &*world().desk;
    const bool can_strike_desk = fault == Fault::partition || fault == Fault::unreliable_store;
    const bool fails_call = fault == Fault::io_error || fault == Fault::io_error_then_power_loss;
    const bool strikes_here = fails_call || (is_the_desk ? can_strike_desk : !dice().one_in(4));
    if (fault < Fault::source_copy_changed || dice().one_in(8)) --faults_left_;
    return stage_.faults().strike(fault, strikes_here ? box : dice().pick(world().boxes));
  }

  void begin_move(Operator& person) {
    if (plot_ && !plot_->prepare_move(person)) return choose_abort();
    Box& target = another_box();
    if (dice().one_in(8) && person.stage(dice().one_in(4) ? another_box() : target))
      scheduler().sleep(dice().between(1ms, 1s));
    if (dice().one_in(30)) person.wish(Wish::stopped);
    if (dice().one_in(6) && has_faults()) {
      target.sick_until = scheduler().now() + 5s;
      world().sleep_judge.see_trouble();
    }
    has_backup_in_cut_ = dice().one_in(12);
    choose_abort();
    person.start(dice().one_in(3) ? Mode::offline : Mode::live, target);
  }

  void choose_abort() {
    abort_in_.reset();
    if (dice().one_in(2)) {
      abort_in_ =
          dice().one_of({State::probing, State::probing, any_up_to(State::open), any_up_to(State::open),
                         dice().one_of({State::sealing, State::sealed, State::landed})});
    }
    // Only a rollback looks at those copies again.
    if (has_kind(Fault::source_copy_changed) || has_kind(Fault::database_hidden)) {
      if (dice().one_in(2)) abort_in_ = State::probing;
    }
  }

  // A live move shows `sealing`, `sealed` and `landed` only if it has to wait there: for a full disk, or for
  // a report that a leap of the clock has made stale.
  void hold_up_for_abort(Box& box, Moment moment) {
    const std::optional<Move>& move = judge_.record().move;
    if (!move || move->mode != Mode::live || held_up_ == move->id || box.runs_app()) return;
    const bool is_sealing = move->state == State::stopping && box.name() == move->source.str();
    if (abort_in_ == State::sealing && is_sealing && moment == Moment::store_call) {
      box.disk_full_until = scheduler().now() + 200ms;
    } else if (abort_in_ == State::sealed && is_sealing && judge_.has_seen_seal()) {
      box.clock_offset += 1min;
    } else if (abort_in_ == State::landed && box.name() == move->target.str() &&
               move->state == State::landing) {
      box.unsteady_until = scheduler().now() + 3s;
    } else {
      return;
    }
    held_up_ = move->id;
    world().sleep_judge.see_trouble();
    if (abort_in_ != State::sealing) world().sleep_judge.see_wrong_clock();
  }

  // A stray seldom comes in the moment between the last look and the stop, and lasts for longer than a stall.
  void let_backup_in(Box& box) {
    const std::optional<Move>& move = judge_.record().move;
    if (move && move->state == State::stopping && box.name() == move->source.str() &&
        std::exchange(has_backup_in_cut_, false))
      box.stray_until = scheduler().now() + dice().between(4s, 20s);
  }

  void abort(Operator& person) {
    const Move& move = judge_.record().move.value();
    // It would be past that state before the abort came.
    if (held_up_ == move.id) {
      world().find(judge_.record().holder)->machine.frozen_until =
          scheduler().now() + dice().between(100ms, 400ms);
    } else if (dice().one_in(2)) {
      scheduler().sleep(dice().between(1ms, 300ms));
    }
    person.give(Verb::abort);
  }

  // A copy can be damaged in few states, which a fault at any moment would seldom find.
  void tempt_vandal() {
    for (const Fault fault : kinds_) {
      const bool damages_copy = fault >= Fault::source_copy_changed && fault < Fault::segment_rotten;
      if (damages_copy && faults_left_ > 0 && judge_.damage() == Damage::none && dice().one_in(2))
        stage_.faults().strike(fault, world().boxes.front());
    }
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
        abort(person);
      } else {
        tempt_vandal();
        person.tend();
      }
      pause = judge_.record().revision != revision ? 10ms : std::min<Micros>(2 * pause, 2s);
      await_news(pause);
    }
  }

  // A second operator, who does not look first.
  void meddle() {
    Operator person(stage_.desk_wiring(), stage_.faults());
    const bool gives_boxes_up = dice().one_in(2) && has_faults();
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
  std::optional<SleepPlot> plot_;
  std::optional<State> abort_in_;
  MoveId held_up_;
  bool has_backup_in_cut_ = false;
  bool is_over_ = false;
};

}  // namespace

void tell_random_story(Stage& stage) { RandomStory(stage).play(); }

}  // namespace rehome::sim
