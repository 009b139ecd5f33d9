#include "core/tools/cli/follower.h"

namespace rehome {
namespace {

constexpr Duration redraw_interval = 200ms;

}  // namespace

Mode mode_in(const CommandArgs& args) { return args.has("--offline") ? Mode::offline : Mode::live; }

Destination destination_in(const CommandArgs& args) {
  return {.to = args["--to"], .allow_upgrade = args.has("--allow-upgrade")};
}

MoveWording wording_in(const CommandArgs& args) { return {.is_verbose = args.has("--verbose")}; }

Exit print_view(const Cli& cli, const View& view, bool is_verbose) {
  return cli.print(encode(view), is_verbose ? describe(view) : describe_briefly(view));
}

Follower::Follower(Cli& cli, MoveApi& api, View first, MoveWording wording)
    : cli_(cli),
      api_(api),
      view_(std::move(first)),
      wording_(std::move(wording)),
      followed_(view_.id),
      display_(wording_.name.empty() ? view_.host.str() : wording_.name, wording_.is_verbose) {
  if (view_.failed) initial_failure_ = failure_stamp();
}

Refusable<Exit> Follower::until(const Check& check) {
  while (true) {
    display_.show(view_);
    const int64_t before = changes_;
    Refusable<std::optional<Exit>> verdict = check(view_);
    if (verdict && *verdict) return end(**verdict, "");
    if (!verdict) TRY(tolerate_outage(verdict.error()));
    if (view_.stuck) return end(Exit::move_failed, stuck_advice(view_));
    if (has_failed())
      return end(Exit::move_failed, advice_to_continue("The move cannot go on as it is. Mend that"));
    if (cli_.is_interrupted())
      return end(Exit::error,
                 advice_to_continue(view_.mode == Mode::live ? "Interrupted. The move goes on by itself; wait"
                                                             : "Interrupted. The move stays as it is; wait"));
    if (changes_ != before) continue;
    api_.await_change(redraw_interval);
    Refusable<View> next = api_.status(view_.host);
    if (!next) TRY(tolerate_outage(next.error()));
    if (next) view_ = std::move(*next);
  }
}

Refusable<bool> Follower::try_to_give(Verb verb) {
  if (view_.next != name_of(verb) || !view_.waiting.empty()) return false;
  Refusable<View> given = api_.give(view_.host, verb);
  if (!given && http_status(given.error().code) == 409) return false;
  view_ = TRY(std::move(given));
  ++changes_;
  return true;
}

Refusable<void> Follower::tolerate_outage(const Refusal& refused) {
  if (refused.code != RefusalCode::store_unavailable) return tl::unexpected(refused);
  display_.say("      waiting: " + refused.error);
  return {};
}

std::string Follower::failure_stamp() const {
  std::string stamp;
  for (const ReportView& report : view_.reports) {
    if (report.phase == Phase::failed && report.fresh) stamp += report.at.str();
  }
  return stamp;
}

// A failure from before this command may have been fixed since, so it counts only once a box reports it
// again.
bool Follower::has_failed() const {
  return view_.failed && (initial_failure_.empty() || failure_stamp() != initial_failure_);
}

std::string Follower::advice_to_continue(std::string_view beginning) const {
  if (!view_.id)
    return text("{} and run `rehome move stage` again, or drop the copy with `rehome move abort {}`.",
                beginning, view_.host);
  return text(
      "{} and go on with `rehome move follow {}`{}.", beginning, view_.host,
      view_.can_abort ? text(", or go back with `rehome move abort {}` and then follow", view_.host) : "");
}

Exit Follower::end(Exit status, const std::string& advice) {
  display_.clear();
  // A verb that was given leaves the move in flight, and the operator then needs the next verb.
  if (status == Exit::done && view_.id && view_.id == followed_) {
    print_view(cli_, view_, wording_.is_verbose);
  } else {
    cli_.print(encode(view_), summarize(view_, followed_, wording_));
  }
  if (!advice.empty()) Cli::say(advice);
  return status;
}

Refusable<Exit> follow_to_end(Cli& cli, MoveApi& api, const View& first, const MoveWording& wording) {
  Follower follower(cli, api, first, wording);
  return follower.until([&](View& view) -> Refusable<std::optional<Exit>> {
    if (view.id != first.id) {
      if (!view.last || view.last->id != first.id || view.last->outcome != MoveOutcome::done)
        return Exit::move_failed;
      if (view.serving != Serving::unhealthy) return Exit::done;
      // Without --json, the summary says this.
      if (cli.wants_json()) {
        Cli::say(text(
            "The data has moved, but the app is not healthy on box {}; `rehome instance show {}` says why.",
            view.holder, view.host));
      }
      return Exit::error;
    }
    if (const std::optional<Verb> verb = verb_to_give(view)) TRY(follower.try_to_give(*verb));
    return std::nullopt;
  });
}

}  // namespace rehome
