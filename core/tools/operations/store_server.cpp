#include "core/tools/operations/store_server.h"

#include <unistd.h>

#include <deque>
#include <thread>

#include "core/host/wiring.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/store/ssh_address.h"
#include "sdk/internal/store/wire.h"

namespace rehome {
namespace {

constexpr size_t most_calls_at_once = 256;
constexpr size_t most_queued_frames = 16;

std::vector<const HookInfo*> served_hooks() {
  using namespace hooks;
  return {&store_prepare, &store_probe, &store_get, &store_put, &store_list, &store_remove, &store_wait};
}

// The data frames of a put, on their way from the server's main thread to the call's own.
class CallInput {
 public:
  // Blocks while the call has enough waiting. An empty piece is the end.
  void push(std::string piece) {
    Lock lock(mutex_);
    while (!is_closed_ && pieces_.size() >= most_queued_frames) lock.wait(changed_);
    if (!is_closed_) pieces_.push_back(std::move(piece));
    changed_.notify_all();
  }

  // From now on, a read fails, so a put that is cut short stores nothing.
  void close() {
    const Lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

  Result<size_t> read(std::span<char> buffer) {
    Lock lock(mutex_);
    while (!is_closed_ && pieces_.empty()) lock.wait(changed_);
    if (is_closed_) return waiting(Code::cancelled, "the client has gone");
    std::string& piece = pieces_.front();
    const size_t count = piece.copy(buffer.data(), buffer.size());
    if (count > 0 && piece.erase(0, count).empty()) pieces_.pop_front();
    changed_.notify_all();
    return count;
  }

 private:
  Mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> pieces_ GUARDED_BY(mutex_);
  bool is_closed_ GUARDED_BY(mutex_) = false;
};

struct ServedCall {
  ServedCall() = default;
  ServedCall(const ServedCall&) = delete;
  ServedCall& operator=(const ServedCall&) = delete;
  ~ServedCall() { cancel(); }

  void cancel() {
    thread.request_stop();
    input.close();
  }

  CallInput input;
  std::atomic<bool> is_done = false;
  std::jthread thread;
};

class StoreServer {
 public:
  StoreServer(Config config, Path directory) : wiring_(std::move(config)), directory_(std::move(directory)) {}

  Status run() {
    TRY(write_all(wire::greeting));
    std::string input;
    std::array<char, wire::data_frame_size> buffer{};
    for (ssize_t got = 0;
         (got = TEMP_FAILURE_RETRY(::read(STDIN_FILENO, buffer.data(), buffer.size()))) > 0;) {
      std::string_view rest = input.append(buffer.data(), static_cast<size_t>(got));
      while (std::optional<wire::Frame> frame = TRY(wire::take_frame(rest, wire::data_frame_size)))
        TRY(take(std::move(*frame)));
      input.erase(0, input.size() - rest.size());
    }
    for (auto& [number, call] : calls_) call.cancel();
    return {};
  }

 private:
  Status write_all(std::string_view bytes) {
    const Lock lock(writing_);
    while (!bytes.empty()) {
      const ssize_t written = TEMP_FAILURE_RETRY(::write(STDOUT_FILENO, bytes.data(), bytes.size()));
      if (written < 0) return os_error(errno, "cannot write to", "the client");
      bytes.remove_prefix(static_cast<size_t>(written));
    }
    return {};
  }

  Status send(uint32_t call, wire::FrameKind kind, std::string_view bytes) {
    std::string frame;
    wire::append_frame(frame, call, kind, bytes);
    return write_all(frame);
  }

  Status reply(uint32_t call, const Result<Value>& answer) {
    const Error error = answer ? Error{Outcome::ok} : answer.error();
    const wire::Reply whole{error.outcome, error.code, error.reason, error.cause, answer.value_or(Value())};
    return send(call, wire::FrameKind::reply, to_json(encode(whole)));
  }

  Status take(wire::Frame frame) {
    if (frame.kind == wire::FrameKind::request) return begin_call(frame);
    const auto call = calls_.find(frame.call);
    if (call == calls_.end()) return {};
    if (frame.kind == wire::FrameKind::cancel) call->second.cancel();
    if (frame.kind == wire::FrameKind::end) call->second.input.push("");
    if (frame.kind == wire::FrameKind::data && !frame.bytes.empty())
      call->second.input.push(std::move(frame.bytes));
    return {};
  }

  Status begin_call(const wire::Frame& frame) {
    std::erase_if(calls_, [](const auto& entry) { return entry.second.is_done.load(); });
    if (calls_.size() >= most_calls_at_once || calls_.contains(frame.call))
      return reply(frame.call, waiting(Code::unavailable, "the store's server has too many calls at once"));
    ServedCall& call = calls_[frame.call];
    call.thread = std::jthread([this, &call, frame](const std::stop_token& stop) {
      const Result<Value> answer = answer_call(frame, call.input, stop);
      call.input.close();
      static_cast<void>(reply(frame.call, answer));
      call.is_done = true;
    });
    return {};
  }

  Result<Value> answer_call(const wire::Frame& frame, CallInput& input, const std::stop_token& stop) {
    wire::Request request = TRY(parse_json(frame.bytes).and_then(decode<wire::Request>));
    if (normal_directory(request.directory) != directory_)
      return waiting(Code::unavailable, "this SSH key may use only the store at {}", directory_);
    if (std::ranges::none_of(served_hooks(),
                             [&](const HookInfo* hook) { return request.hook == hook->name; }))
      return failure(Code::invalid, "the store's server does not know that call; upgrade rehome there");
    request.args.set("store", Value::string(""));
    Streams streams;
    if (request.hook == hooks::store_put.name) {
      streams.read = [&](std::span<char> buffer) { return input.read(buffer); };
    } else {
      input.close();
    }
    if (request.wants_output) {
      streams.write = [&](std::string_view bytes) -> Status {
        for (size_t at = 0; at < bytes.size(); at += wire::data_frame_size)
          TRY(send(frame.call, wire::FrameKind::data, bytes.substr(at, wire::data_frame_size)));
        return {};
      };
    }
    return Task(wiring_, stop).invoke(request.hook.c_str(), request.args, streams);
  }

  Wiring wiring_;
  const Path directory_;
  Mutex writing_;                         // Held while a frame is written.
  std::map<uint32_t, ServedCall> calls_;  // Only the main thread uses the map.
};

}  // namespace

Config config_of_one_plugin(const std::string& library, const std::vector<const HookInfo*>& hooks) {
  Config config{.plugin_dir = Installation::find().plugin_dir};
  config.box = {BoxName::parse("none").value(), Region::parse("none").value()};
  config.plugins[library] = {.library = config.plugin_dir / (library + ".so"), .bundled = true};
  // The caller decides how long a call may take.
  for (const HookInfo* hook : hooks)
    config.hooks[hook->name] = {
        .kind = Binding::Kind::plugins, .plugins = {library}, .timeout = Task::no_deadline};
  return config;
}

Status serve_store(const Path& directory) {
  Config config = config_of_one_plugin("store-dir", served_hooks());
  const Path normal = normal_directory(std::filesystem::absolute(directory));
  config.box.store = text("file://{}", normal);
  return StoreServer(std::move(config), normal).run();
}

}  // namespace rehome
