#include "core/host/running_plugin.h"

namespace rehome {

Result<std::unique_ptr<InProcessPlugin>> InProcessPlugin::start(const rehome_plugin& plugin,
                                                                const HostServices& services,
                                                                const Value& setup) {
  void* state = nullptr;
  if (plugin.start != nullptr)
    TRY(call_through_abi(services, "start", setup, {},
                         [&](const rehome_call* call) { return plugin.start(call, &state); }));
  return std::make_unique<InProcessPlugin>(plugin, state);
}

InProcessPlugin::InProcessPlugin(const rehome_plugin& plugin, void* state) : plugin_(plugin), state_(state) {
  for (const rehome_hook* const* each = plugin.hooks; *each != nullptr; ++each)
    hooks_.emplace((*each)->name, *each);
}

InProcessPlugin::~InProcessPlugin() {
  if (plugin_.stop != nullptr) plugin_.stop(state_);
}

Result<Value> InProcessPlugin::call(const HostServices& services, const char* hook, const Value& args,
                                    const Streams& streams) {
  auto found = hooks_.find(hook);
  if (found == hooks_.end()) found = hooks_.find(any_hook);
  if (found == hooks_.end())
    return failure(Code::unavailable, "plugin {} does not provide {}", plugin_.name, hook);
  const rehome_hook& provided = *found->second;
  std::unique_lock turn(one_at_a_time_, std::defer_lock);
  while ((plugin_.flags & REHOME_REENTRANT) == 0 && !turn.try_lock_for(20ms)) {
    if (services.time_left() == 0ms)
      return waiting(Code::cancelled, "no time was left to call plugin {}", plugin_.name);
  }
  return call_through_abi(services, hook, args, streams,
                          [&](const rehome_call* call) { return provided.handle(state_, call); });
}

Status InProcessPlugin::serve(const HostServices& services) {
  TRY(call_through_abi(services, "serve", {}, {},
                       [&](const rehome_call* call) { return service_of(plugin_)(state_, call); }));
  return {};
}

IsolatedPlugin::IsolatedPlugin(const std::string& name, Path plugin_dir, Variables environment,
                               std::shared_ptr<Library> library, std::shared_ptr<Log> log)
    : subject_("plugin " + name),
      plugin_dir_(std::move(plugin_dir)),
      environment_(std::move(environment)),
      library_(std::move(library)),
      log_(std::move(log)) {}

IsolatedPlugin::~IsolatedPlugin() {
  if (!setup_ || !helper_ || !helper_->is_alive()) return;
  const Deadline deadline(2s);
  const HostServices services{.time_left = [&] { return deadline.left(); },
                              .log = [&](Level level, std::string_view line) { log_->write(level, line); }};
  if (const Result<Value> stopped = helper_->ask(services, {.verb = HelperVerb::stop}); !stopped)
    log_->write(Level::warning, text("while it stopped, {}", stopped.error()));
}

Result<Description> IsolatedPlugin::load(const HostServices& services) {
  helper_.reset();
  helper_ = TRY(HelperProcess::launch(plugin_dir_, subject_, environment_, library_->fd()));
  return helper_->ask(services, {.verb = HelperVerb::load, .body = encode(library_->load_path())})
      .and_then(decode<Description>);
}

Result<CheckedConfig> IsolatedPlugin::fit(const HostServices& services, const ResolvedConfig& config) {
  return helper_->ask(services, {.verb = HelperVerb::fit, .body = encode(config)})
      .and_then(decode<CheckedConfig>);
}

Status IsolatedPlugin::start(const HostServices& services, Value setup) {
  TRY(helper_->ask(services, {.verb = HelperVerb::start, .body = setup}));
  setup_ = std::move(setup);
  return {};
}

Status IsolatedPlugin::restart_helper(const HostServices& services) {
  if (!backoff_.is_due()) return waiting(Code::unavailable, "{} was lost, and will be restarted", subject_);
  const Status started =
      load(services).and_then([&](const Description&) { return start(services, *setup_); });
  if (started) return {};
  helper_.reset();
  backoff_.note_failure();
  down_ = true;
  return caused_by(waiting(Code::unavailable, "{} was lost, and will be restarted", subject_),
                   started.error().str());
}

Result<Value> IsolatedPlugin::call(const HostServices& services, const char* hook, const Value& args,
                                   const Streams& streams) {
  std::unique_lock turn(turn_, std::defer_lock);
  while (services.time_left() > 0ms && !turn.try_lock_for(20ms)) {
  }
  if (!turn) return waiting(Code::cancelled, "no time was left to call {}", subject_);
  if (!helper_ || !helper_->is_alive()) TRY(restart_helper(services));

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
    backoff_.note_failure();
  } else {
    backoff_.note_success();
  }
  if (broken && !down_) return Failure(*broken);
  return result;
}

}  // namespace rehome
