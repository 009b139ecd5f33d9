#include "plugins/stores/store-ssh/connection.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "sdk/cpp/base/encoding.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/os/process.h"

namespace rehome::store_ssh {
namespace {

constexpr Duration cancellation_lag = 40ms;
constexpr Duration reconnect_pause = 500ms;
// Bulk data waits behind this much. More would only delay the small calls.
constexpr size_t most_queued = size_t{128} << 10U;
constexpr size_t longest_complaint = 2000;

Error connection_error(int exit_status, bool was_up, const std::string& complaints) {
  constexpr int ssh_failed = 255;
  constexpr int no_such_command = 127;
  Failure failed = waiting(Code::unavailable, "the SSH connection to the store has ended");
  if (!was_up && exit_status == ssh_failed)
    failed = waiting(Code::unavailable,
                     "ssh cannot connect to the store's machine, or log in there without a question");
  if (!was_up && exit_status == no_such_command)
    failed = waiting(Code::unavailable,
                     "the store's machine has no `rehome` command; install it, or set `remote_program`");
  return caused_by(failed, escape_controls(replace_all(std::string(trim(complaints)), "\r\n", " "))).value();
}

// Returns false at the end of the input.
bool read_some(const Fd& from, std::string& into) {
  std::array<char, wire::data_frame_size> buffer{};
  const ssize_t got = ::read(from.get(), buffer.data(), buffer.size());
  if (got > 0) into.append(buffer.data(), static_cast<size_t>(got));
  return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

}  // namespace

Connection::Connection(std::vector<std::string> command)
    : wakeup_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), thread_([this, arguments = std::move(command)] {
        // A command waits for Ctrl-C on a thread of its own, and this one must not take it.
        sigset_t all{};
        ::sigfillset(&all);
        ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
        Error error = run_ssh(arguments);
        const Lock lock(mutex_);
        broken_ = std::move(error);
        if (!is_greeted_) replace_at_ = Deadline(reconnect_pause);
        changed_.notify_all();
      }) {}

Connection::~Connection() {
  Lock lock(mutex_);
  is_ending_ = true;
  lock.unlock();
  wake_thread();
  thread_.join();
}

void Connection::wake_thread() const { ::eventfd_write(wakeup_.get(), 1); }

bool Connection::needs_replacing() const {
  const Lock lock(mutex_);
  return broken_ && replace_at_.passed();
}

bool Connection::was_up() const {
  const Lock lock(mutex_);
  return is_greeted_;
}

// A child lives only as long as the thread that has started it.
Error Connection::run_ssh(const std::vector<std::string>& command) {
  std::array<int, 2> ends{-1, -1};
  const bool has_pair = wakeup_ && ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  if (!has_pair) return os_error(errno, "cannot make", "a socket for ssh").value();
  const Fd own(ends[0]);
  Fd other(ends[1]);
  Result<Pipe> errors = Pipe::make();
  Result<Child> ssh = errors.and_then([&](const Pipe& pipe) {
    return spawn({.arguments = command}, {other.get(), other.get(), pipe.writer.get()});
  });
  if (!ssh)
    return caused_by(waiting(Code::unavailable, "ssh cannot be run for the store"), ssh.error().str())
        .value();
  other = Fd();
  errors->writer = Fd();

  std::string complaints;
  const bool has_ended = move_bytes(own, errors->reader, complaints);
  // It is given a moment to say why, and to exit.
  const Fd process = open_process(ssh->pid());
  pollfd exited{process.get(), POLLIN};
  if (!has_ended || ::poll(&exited, 1, 500) <= 0) ::kill(-ssh->pid(), SIGKILL);
  read_some(errors->reader, complaints);
  return connection_error(ssh->wait().value_or(0), was_up(), complaints);
}

// Returns true if ssh has closed its side, and false if the connection is to be given up.
bool Connection::move_bytes(const Fd& socket, const Fd& errors, std::string& complaints) {
  std::array<pollfd, 3> watched{{{socket.get(), POLLIN}, {errors.get(), POLLIN}, {wakeup_.get(), POLLIN}}};
  for (std::string input;;) {
    Lock lock(mutex_);
    if (is_ending_) return false;
    const ssize_t sent =
        output_.empty() ? 0
                        : ::send(socket.get(), output_.data(), output_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) {
      output_.erase(0, static_cast<size_t>(sent));
      changed_.notify_all();
    }
    watched[0].events = output_.empty() ? POLLIN : POLLIN | POLLOUT;
    lock.unlock();
    if (::poll(watched.data(), watched.size(), -1) < 0) continue;
    if (eventfd_t count = 0; watched[2].revents != 0) ::eventfd_read(wakeup_.get(), &count);
    if (watched[1].revents != 0 && !read_some(errors, complaints)) watched[1].fd = -1;
    complaints.erase(0, complaints.size() - std::min(complaints.size(), longest_complaint));
    if ((watched[0].revents & (POLLIN | POLLHUP | POLLERR)) == 0) continue;
    if (!read_some(socket, input)) return true;
    if (!deliver(input)) return false;
  }
}

// Passes on the whole frames at the start of `input`. Returns false if they are not frames.
bool Connection::deliver(std::string& input) {
  const Lock lock(mutex_);
  std::string_view rest = input;
  if (!is_greeted_) {
    const size_t at = rest.find(wire::greeting);
    if (at == std::string_view::npos) return input.size() < wire::data_frame_size;
    rest.remove_prefix(at + wire::greeting.size());
    is_greeted_ = true;
  }
  Result<std::optional<wire::Frame>> frame;
  while ((frame = wire::take_frame(rest, wire::largest_frame)) && *frame) {
    if (const auto inbox = inboxes_.find((*frame)->call); inbox != inboxes_.end())
      inbox->second.push_back(std::move(**frame));
  }
  input.erase(0, input.size() - rest.size());
  changed_.notify_all();
  return frame.has_value();
}

Status Connection::await_change(const Context& context, Lock& lock) {
  if (broken_) return Failure(*broken_);
  TRY(context.check_not_cancelled());
  lock.wait_for(changed_, cancellation_lag);
  return {};
}

// Nothing is queued before the greeting, so that a call which never reached a server is known to have had no
// effect.
Status Connection::send(const Context& context, uint32_t call, wire::FrameKind kind, std::string_view bytes) {
  const size_t room = bytes.size() == wire::data_frame_size ? most_queued : 4 * most_queued;
  Lock lock(mutex_);
  while (broken_ || !is_greeted_ || output_.size() > room) TRY(await_change(context, lock));
  wire::append_frame(output_, call, kind, bytes);
  wake_thread();
  return {};
}

Status Connection::send_input(const Context& context, uint32_t call, const Streams& streams) {
  std::string buffer(wire::data_frame_size, '\0');
  while (const size_t count = streams.read ? TRY(streams.read(buffer)) : 0) {
    TRY(context.check_not_cancelled());
    TRY(send(context, call, wire::FrameKind::data, {buffer.data(), count}));
  }
  return send(context, call, wire::FrameKind::end, "");
}

Result<wire::Frame> Connection::receive(const Context& context, uint32_t call) {
  Lock lock(mutex_);
  Inbox& inbox = inboxes_[call];
  while (inbox.empty()) TRY(await_change(context, lock));
  wire::Frame frame = std::move(inbox.front());
  inbox.pop_front();
  return frame;
}

Connection::Exchange Connection::call(const Context& context, const wire::Request& request,
                                      const Streams& streams) {
  Lock lock(mutex_);
  const uint32_t number = ++last_call_;
  inboxes_[number];
  lock.unlock();
  Exchange exchange;
  exchange.answer = [&]() -> Result<Value> {
    TRY(send(context, number, wire::FrameKind::request, to_json(encode(request))));
    if (request.hook == hooks::store_put.name) TRY(send_input(context, number, streams));
    exchange.was_sent = true;
    wire::Frame frame = TRY(receive(context, number));
    for (; frame.kind == wire::FrameKind::data; frame = TRY(receive(context, number))) {
      exchange.has_output = true;
      TRY(context.check_not_cancelled());
      if (streams.write) TRY(streams.write(frame.bytes));
    }
    const wire::Reply reply = TRY(parse_json(frame.bytes).and_then(decode<wire::Reply>));
    exchange.was_answered = true;
    if (reply.outcome == Outcome::ok) return reply.answer;
    return Failure(
        Error{reply.outcome, reply.code, escape_controls(reply.reason), escape_controls(reply.cause)});
  }();
  lock.lock();
  inboxes_.erase(number);
  if (!exchange.was_answered && is_greeted_ && !broken_)
    wire::append_frame(output_, number, wire::FrameKind::cancel, "");
  lock.unlock();
  if (!exchange.was_answered) wake_thread();
  return exchange;
}

}  // namespace rehome::store_ssh
