#include "core/host/isolated.h"

namespace rehome {

Isolated::Isolated(const std::string& name, Path plugin_dir, Variables environment,
                   std::shared_ptr<Library> library, std::shared_ptr<Log> log)
    : subject_("plugin " + name),
      plugin_dir_(std::move(plugin_dir)),
      environment_(std::move(environment)),
      library_(std::move(library)),
      log_(std::move(log)) {}

Isolated::~Isolated() {
  if (!setup_ || !helper_ || !helper_->is_alive()) return;
  const Deadline deadline(2s);
  const Services services{.time_left = [&] { return deadline.left(); },
                          .log = [&](Level level, std::string_view line) { log_->write(level, line); }};
  if (const Result<Value> stopped = helper_->ask(services, {.verb = HelperVerb::stop}); !stopped)
    log_->write(Level::warning, text("while it stopped, {}", stopped.error()));
}

Result<Description> Isolated::load(const Services& services) {
  helper_.reset();
  helper_ = TRY(HelperProcess::launch(plugin_dir_, subject_, environment_, library_->fd()));
  return helper_->ask(services, {.verb = HelperVerb::load, .body = encode(library_->place())})
      .and_then(decode<Description>);
}

Result<FittedConfig> Isolated::fit(const Services& services, const ResolvedConfig& config) {
  return helper_->ask(services, {.verb = HelperVerb::fit, .body = encode(config)})
      .and_then(decode<FittedConfig>);
}

Status Isolated::start(const Services& services, Value setup) {
  TRY(helper_->ask(services, {.verb = HelperVerb::start, .body = setup}));
  setup_ = std::move(setup);
  return {};
}

Status Isolated::revive(const Services& services) {
  if (!pace_.is_due()) return waiting(Code::unavailable, "{} was lost, and will be restarted", subject_);
  const Status started =
      load(services).and_then([&](const Description&) { return start(services, *setup_); });
  if (started) return {};
  helper_.reset();
  pace_.note_failure();
  down_ = true;
  return caused_by(waiting(Code::unavailable, "{} was lost, and will be restarted", subject_),
                   started.error().str());
}

Result<Value> Isolated::call(const Services& services, const char* hook, const Value& args,
                             const Streams& streams) {
  std::unique_lock turn(turn_, std::defer_lock);
  while (services.time_left() > 0ms && !turn.try_lock_for(20ms)) {
  }
  if (!turn) return waiting(Code::cancelled, "no time was left to call {}", subject_);
  if (!helper_ || !helper_->is_alive()) TRY(revive(services));

  // The plugin sees a stream's error only as -1, and the caller wants the error itself.
  std::optional<Error> broken;
  const auto noting = [&](auto result) {
    if (!result) broken = result.error();
    return result;
  };
  Streams watched;
  if (streams.read) watched.read = [&](std::span<char> buffer) { return noting(streams.read(buffer)); };
  if (streams.write) watched.write = [&](std::string_view bytes) { return noting(streams.write(bytes)); };

  Result<Value> result =
      helper_->ask(services, {.verb = HelperVerb::call, .body = args, .name = hook}, watched);
  down_ = !helper_->is_alive();
  if (down_) {
    pace_.note_failure();
  } else {
    pace_.note_success();
  }
  if (broken && !down_) return Failure(*broken);
  return result;
}

}  // namespace rehome
