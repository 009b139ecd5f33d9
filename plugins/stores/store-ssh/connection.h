// One ssh process to a store's server, which all of this process's calls to that store share.
#pragma once

#include <deque>
#include <thread>

#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"
#include "sdk/internal/store/wire.h"

namespace rehome::store_ssh {

// A thread of its own runs ssh and moves the bytes, so every wait of a caller can be cancelled. Once the
// process has ended, the connection stays broken. Thread-safe.
class Connection {
 public:
  explicit Connection(std::vector<std::string> command);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  // Ends the ssh process.
  ~Connection();

  // What became of a call.
  struct Exchange {
    Result<Value> answer;
    bool was_answered = false;  // The server has replied, if only with an error.
    bool was_sent = false;      // The server may have had the whole request.
    bool has_output = false;    // Something was written to the output stream.
  };
  // Sends the request with the input stream, if there is one, and writes what comes back to the output
  // stream.
  Exchange call(const Context& context, const wire::Request& request, const Streams& streams);

  // Returns whether a new connection should take its place. One that never came up counts only after a
  // moment, so that a machine which is down is not called in a tight loop.
  bool needs_replacing() const;
  // Whether the server has answered on it at any time.
  bool was_up() const;

 private:
  using Inbox = std::deque<wire::Frame>;

  Status send(const Context& context, uint32_t call, wire::FrameKind kind, std::string_view bytes);
  Status send_input(const Context& context, uint32_t call, const Streams& streams);
  Result<wire::Frame> receive(const Context& context, uint32_t call);
  Status await_change(const Context& context, Lock& lock) REQUIRES(mutex_);
  void wake_thread() const;

  // These run on the thread.
  Error run_ssh(const std::vector<std::string>& command);
  bool move_bytes(const Fd& socket, const Fd& errors, std::string& complaints);
  bool deliver(std::string& input);

  const Fd wakeup_;
  mutable Mutex mutex_;
  std::condition_variable changed_;
  std::string output_ GUARDED_BY(mutex_);  // Whole frames, of which the first may be partly sent.
  std::map<uint32_t, Inbox> inboxes_ GUARDED_BY(mutex_);
  uint32_t last_call_ GUARDED_BY(mutex_) = 0;
  bool is_greeted_ GUARDED_BY(mutex_) = false;
  bool is_ending_ GUARDED_BY(mutex_) = false;
  std::optional<Error> broken_ GUARDED_BY(mutex_);
  Deadline replace_at_ GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace rehome::store_ssh
