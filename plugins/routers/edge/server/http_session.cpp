// One client's HTTP connection. Its requests are served one after another: read the head, wait for a
// destination, connect, and then pass the body on while the response comes back.
#include "plugins/routers/edge/awake_url.h"
#include "plugins/routers/edge/server/proxy.h"
#include "sdk/cpp/base/ascii.h"

namespace rehome::edge {

// A response of the edge's own.
struct Complaint {
  int status;
  const char* kind;  // For the metrics.
  const char* sentence;
};

namespace {

using Read = Stream::Read;
using OtherSide = Stream::OtherSide;

// Longer than Caddy and nginx keep an idle connection, so that they never reuse one as the edge closes it.
constexpr Duration idle_timeout = 5min;
// How long a closing connection's input is discarded. Closing with unread input could destroy the response.
constexpr Duration linger_time = 5s;
// How long a client that has gone may take to refuse an interim response, also by way of another edge.
constexpr Duration probe_time = 300ms;
// A pause waits no longer than this for a request that is sent again if the stop cuts it, such as a long
// poll, or for one whose client has closed its side.
constexpr Duration brief_patience = 1s;
constexpr std::string_view ask_path = "/.rehome/ask?domain=";

constexpr Complaint malformed{400, "bad_request", "The request is malformed, or its length is ambiguous."};
constexpr Complaint too_large{431, "bad_request", "The request's headers are larger than 64 KiB."};
constexpr Complaint too_slow{408, "client_timeout", "The request did not arrive in time."};
constexpr Complaint no_connect{501, "bad_request", "CONNECT is not supported."};
constexpr Complaint no_answer{502, "bad_answer", "The app gave no valid answer."};

Complaint complaint_about(Visit::Refusal refusal) {
  switch (refusal) {
    case Visit::Refusal::unknown_host:
      return {404, "unknown_host", "There is no such host."};
    case Visit::Refusal::stopped:
      return {503, "stopped", "The app is stopped."};
    case Visit::Refusal::no_path:
      return {502, "no_path", "The app is on a box that this one cannot forward to."};
    case Visit::Refusal::too_many_held:
      return {503, "too_many_held", "Too many requests are waiting for the app."};
    case Visit::Refusal::held_too_long:
      return {503, "held_too_long", "The app has not become available in time."};
    default:
      return {400, "client_gone", "The connection was closed while the request was held."};
  }
}

}  // namespace

class HttpSession : public std::enable_shared_from_this<HttpSession> {
 public:
  HttpSession(Proxy& proxy, SharedStream client, Sender sender)
      : proxy_(proxy),
        timeout_(proxy.settings.client_timeout),
        client_(std::move(client)),
        sender_(std::move(sender)) {}
  HttpSession(const HttpSession&) = delete;
  HttpSession& operator=(const HttpSession&) = delete;
  ~HttpSession() { client_->on_hang_up(nullptr); }

  Async<> run() {
    Next next = Next::request;
    for (Duration wait = timeout_; next == Next::request; wait = idle_timeout) {
      next = co_await read_head(wait);
      if (next == Next::request) next = co_await serve_request();
      client_->on_hang_up(nullptr);
      visit_.reset();
      if (upstream_) std::exchange(upstream_, nullptr)->abort();
    }
    if (next == Next::abort) client_->abort();
    if (next == Next::close) co_await close();
  }

 private:
  // What becomes of the client's connection. `resend` stays within serve_request().
  enum class Next { request, resend, close, abort, leave };

  Next complain(const Complaint& complaint) {
    proxy_.dispatcher.count_error(complaint.kind);
    return answer(complaint.status, complaint.sentence);
  }

  Next answer(int status, std::string_view sentence) {
    last_words_ = own_response(request_, status, sentence);
    return Next::close;
  }

  Next answer_refusal(const Visit& visit, Visit::Refusal refusal) {
    if (refusal == Visit::Refusal::asleep) return answer(200, "The app is asleep.");
    if (refusal != Visit::Refusal::wake_failed) return complain(complaint_about(refusal));
    proxy_.dispatcher.count_error("wake_failed");
    last_words_ = own_response(request_, 503, "The app could not be started.",
                               proxy_.dispatcher.table().time_to_next_wake(visit.host()));
    return Next::close;
  }

  Async<> close() {
    const bool is_written = co_await client_->write(last_words_, timeout_);
    client_->finish_sending();
    Read read = is_written ? Read::data : Read::failed;
    for (const Deadline deadline(linger_time); read == Read::data && !deadline.passed();) {
      client_->consume_up_to({});
      read = co_await client_->fill(deadline.left());
    }
    // An upload may still be waiting for the client.
    if (is_uploading_) client_->abort();
  }

  Async<Next> read_head(Duration wait) {
    RequestParser& parser = parser_.emplace(request_);
    std::optional<Deadline> deadline;
    while (true) {
      std::string_view input = client_->unread();
      const Parsed parsed = parser.read_head(input);
      client_->consume_up_to(input);
      if (parsed == Parsed::done) co_return Next::request;
      if (parsed != Parsed::needs_more)
        co_return complain(parsed == Parsed::too_large ? too_large : malformed);
      if (!deadline && !input.empty()) deadline.emplace(timeout_);
      if (deadline && deadline->passed()) co_return complain(too_slow);
      const Read read = co_await client_->fill(deadline ? deadline->left() : wait);
      if (read == Read::timed_out && deadline) co_return complain(too_slow);
      if (read != Read::data) co_return Next::leave;
    }
  }

  // Tells a proxy that gets certificates on demand whether a name is one of the deployment's hosts.
  Next answer_ask() {
    const std::string domain = ascii_lower(split_once(request_.target.substr(ask_path.size()), "&").first);
    const Destination::Kind found = proxy_.dispatcher.table().destination(domain).kind;
    if (proxy_.dispatcher.table().has_route(domain) && found != Destination::Kind::unknown)
      return answer(200, "That is a host of this deployment.");
    return found == Destination::Kind::unknown ? answer(404, "There is no such host.")
                                               : answer(503, "The hosts are not known yet.");
  }

  Next answer_lease_request() {
    const Result<LeaseRequest> asked = parse_lease_request(request_.target, proxy_.settings.lease_secret);
    if (!asked) return answer(failed_with(asked, Code::forbidden) ? 403 : 400, asked.error().reason);
    if (request_.method != "POST") return answer(405, "A lease is taken with POST.");
    const AwakeLease lease{asked->host, Time::now() + asked->length};
    if (!proxy_.dispatcher.table().set_lease(lease))
      return answer(409, "The app is asleep, or is being stopped.");
    return answer(200, text("The app is kept awake until {}.", lease.until));
  }

  Async<Next> serve_request() {
    const std::optional<std::string> host = host_of(request_);
    const bool is_from_peer = sender_.kind == Sender::Kind::peer;
    const PeerNote note = is_from_peer ? peer_note_of(request_).value_or(PeerNote()) : PeerNote();
    if (request_.method == "CONNECT") {
      if (!host || note.revision == 0) co_return complain(no_connect);
      co_await serve_plain(proxy_, client_, *host, note);
      co_return Next::leave;
    }
    if (!host) co_return complain(malformed);
    if (is_from_peer && note.revision == 0) co_return answer(200, "This edge accepts you.");
    // Only the proxy itself may ask, and not a client through it.
    const bool is_from_proxy = request_.target.starts_with(ask_path) && sender_.kind == Sender::Kind::proxy &&
                               !has_forwarding_field(request_);
    if (is_from_proxy && !proxy_.dispatcher.table().has_route(*host)) co_return answer_ask();
    if (request_.target.starts_with(awake_path) && !is_from_peer && !has_forwarding_field(request_) &&
        !proxy_.dispatcher.table().has_route(*host))
      co_return answer_lease_request();
    const SleepRules* rules = proxy_.dispatcher.table().sleep_rules_of(*host);
    Visit& visit =
        visit_.emplace(proxy_.dispatcher, *host, note, rules != nullptr && is_ignored(request_, *rules));
    probed_at_.reset();
    client_->on_hang_up([this](OtherSide side) { note_hang_up(side); });
    for (bool may_reuse = true;; may_reuse = false) {
      const Next next = co_await send_to_destination(visit, may_reuse);
      if (next != Next::resend) co_return next;
      upstream_ = nullptr;
    }
  }

  // A client that has finished sending may still wait for its response. An interim response tells: if the
  // client has closed, its system resets the connection. HTTP/1.0 has none, so there the end counts as
  // leaving.
  bool has_client_gone(OtherSide side) {
    if (side != OtherSide::finished || probed_at_) return side == OtherSide::gone;
    probed_at_ = Clock::now();
    return request_.is_old || !client_->write_at_once("HTTP/1.1 100 Continue\r\n\r\n") ||
           client_->other_side() == OtherSide::gone;
  }

  void note_hang_up(OtherSide side) {
    if (!upstream_) {
      if (visit_ && has_client_gone(side)) visit_->refuse(Visit::Refusal::client_gone);
    } else if (side == OtherSide::gone) {
      client_->abort();
      upstream_->abort();
    } else if (is_request_sent_ && !std::exchange(has_client_finished_, true)) {
      is_upstream_reusable_ = false;
      if (visit_) visit_->limit_counting(brief_patience);
      upstream_->finish_sending();
    }
  }

  Async<bool> is_client_still_there() {
    if (has_client_gone(client_->other_side())) co_return false;
    if (!probed_at_) co_return true;
    co_await proxy_.loop.sleep(std::chrono::ceil<Duration>(*probed_at_ + probe_time - Clock::now()));
    co_return !request_.is_old && client_->other_side() != OtherSide::gone;
  }

  Async<Next> send_to_destination(Visit& visit, bool may_reuse) {
    const Visit::Refusal refusal = co_await visit.admit();
    // The holder may have been given an address since it was looked up.
    if (refusal == Visit::Refusal::no_path)
      proxy_.upstreams.want_peer(proxy_.dispatcher.table().destination(visit.host()).peer);
    if (refusal != Visit::Refusal::none) co_return answer_refusal(visit, refusal);
    if (visit.was_held()) {
      const bool is_there = co_await is_client_still_there();
      if (!is_there) co_return complain(complaint_about(Visit::Refusal::client_gone));
    }
    SharedStream upstream = may_reuse ? proxy_.upstreams.reuse(visit, is_repeatable(request_)) : nullptr;
    const bool is_reused = upstream != nullptr;
    if (!upstream) upstream = co_await proxy_.upstreams.connect(visit);
    if (!upstream) {
      visit.note_unreachable();
      co_return Next::resend;
    }
    const std::optional<PeerNote> note = visit.note();
    output_.clear();
    write_request_head(request_, sender_, note, output_);
    const Parsed body = take_body(output_);
    if (body != Parsed::done && body != Parsed::needs_more) co_return complain(malformed);
    upstream_ = upstream;
    is_request_sent_ = has_client_finished_ = false;
    if (is_repeatable(request_)) visit.limit_counting(brief_patience);
    upload_problem_.reset();
    // An app may answer and close before it has read everything, so a response is looked for even after a
    // failure.
    is_upstream_reusable_ = co_await upstream->write(output_, no_timeout);
    is_request_sent_ = body == Parsed::done;
    is_uploading_ = !is_request_sent_;
    if (is_uploading_) proxy_.loop.spawn(upload(shared_from_this(), upstream));
    if (note) {
      proxy_.note_forwarded(visit);
      visit.note_taken();
    }
    co_return co_await relay_response(visit, is_reused);
  }

  Parsed take_body(std::string& output) {
    std::string_view input = client_->unread();
    const Parsed parsed = parser_.value().read_body(input, output, request_.is_chunked);
    client_->consume_up_to(input);
    return parsed;
  }

  // Passes the rest of the request's body on. If that is cut short, the app sees a broken connection, and so
  // cannot take a part for the whole.
  static Async<> upload(std::shared_ptr<HttpSession> session, SharedStream upstream) {
    std::string output;
    bool is_written = true;
    Parsed parsed = Parsed::needs_more;
    while (parsed == Parsed::needs_more && is_written) {
      const Read read =
          co_await session->client_->fill(session->is_responding_ ? no_timeout : session->timeout_);
      if (session->upstream_ != upstream) break;
      output.clear();
      parsed = read == Read::data ? session->take_body(output) : Parsed::malformed;
      if (parsed != Parsed::needs_more && parsed != Parsed::done) {
        session->upload_problem_ = read == Read::timed_out ? too_slow : malformed;
        upstream->abort();
        break;
      }
      is_written = co_await upstream->write(output, no_timeout);
    }
    session->is_request_sent_ = parsed == Parsed::done && is_written;
    session->is_uploading_ = false;
  }

  Async<Next> relay_response(Visit& visit, bool is_reused) {
    for (bool may_resend = is_repeatable(request_);;) {
      ResponseParser parser(response_, request_.method == "HEAD");
      Parsed parsed = Parsed::needs_more;
      for (Read read = Read::data; read == Read::data; read = co_await upstream_->fill(no_timeout)) {
        std::string_view input = upstream_->unread();
        may_resend = may_resend && input.empty();
        parsed = parser.read_head(input);
        upstream_->consume_up_to(input);
        if (parsed != Parsed::needs_more) break;
      }
      if (parsed != Parsed::done || response_.status < 100)
        co_return without_response(visit, may_resend && (is_reused || visit.has_lost_app()));
      visit.note_taken();
      if (response_.status >= 200) co_return co_await relay_body(visit, parser);
      if (response_.status == 101 && !asks_for_upgrade(request_)) co_return complain(no_answer);
      output_.clear();
      if (!request_.is_old) write_response_head(request_, response_, {}, output_);
      const bool is_written = co_await client_->write(output_, timeout_);
      if (!is_written || has_refused_interim_response()) co_return Next::abort;
      if (response_.status != 101) continue;
      join_streams(proxy_, client_, std::exchange(upstream_, nullptr), visit.keep_host_awake(), nullptr);
      co_return Next::leave;
    }
  }

  // The interim response may be from another edge's has_client_gone(). A client that has left has refused it
  // by now.
  bool has_refused_interim_response() {
    const OtherSide side = client_->other_side();
    return side == OtherSide::gone || (request_.is_old && side == OtherSide::finished);
  }

  Next without_response(Visit& visit, bool may_resend) {
    if (client_->other_side() == OtherSide::gone) return Next::abort;
    if (upload_problem_) return complain(*upload_problem_);
    if (!may_resend) return complain(no_answer);
    visit.begin_anew();
    return Next::resend;
  }

  Async<Next> relay_body(Visit& visit, ResponseParser& parser) {
    if (boost::beast::iequals(response_.find(FieldName::content_type).substr(0, 17), "text/event-stream")) {
      visit.stop_counting();
    } else if (!has_client_finished_) {
      visit.count_in_flight();
    }
    // The next request can be read only if this one's body has been.
    const Delivery delivery =
        delivery_of(request_, response_, !parser.is_done(), is_request_sent_ && !proxy_.is_retired);
    is_responding_ = is_uploading_;
    if (is_responding_) client_->lift_read_timeout();
    output_.clear();
    write_response_head(request_, response_, delivery, output_);
    std::string_view input = upstream_->unread();
    Parsed parsed = parser.read_body(input, output_, delivery.as_chunks);
    while (parsed == Parsed::needs_more) {
      upstream_->consume_up_to(input);
      const bool is_written = co_await client_->write(output_, timeout_);
      if (!is_written) co_return Next::abort;
      output_.clear();
      const Read read = co_await upstream_->fill(no_timeout);
      input = upstream_->unread();
      if (read == Read::data) {
        parsed = parser.read_body(input, output_, delivery.as_chunks);
      } else {
        parsed = read == Read::end && parser.read_end(output_, delivery.as_chunks) ? Parsed::done
                                                                                   : Parsed::malformed;
      }
    }
    upstream_->consume_up_to(input);
    if (parsed != Parsed::done) {
      if (client_->other_side() == OtherSide::open) proxy_.dispatcher.count_error(no_answer.kind);
      co_return Next::abort;
    }
    release_upstream(visit);
    const bool is_written = co_await client_->write(output_, timeout_);
    if (output_.capacity() > head_limit / 8) output_ = std::string();
    if (!is_written) co_return Next::abort;
    co_return delivery.keeps_alive ? Next::request : Next::close;
  }

  // The app has done its part, however slowly the client takes the rest.
  void release_upstream(Visit& visit) {
    client_->on_hang_up(nullptr);
    visit.stop_counting();
    if (!is_request_sent_) return;
    SharedStream upstream = std::exchange(upstream_, nullptr);
    if (is_upstream_reusable_ && response_.keeps_alive && upstream->unread().empty())
      proxy_.upstreams.keep(visit, std::move(upstream));
  }

  Proxy& proxy_;
  const Duration timeout_;
  const SharedStream client_;
  const Sender sender_;
  std::string output_;
  std::string last_words_;  // Sent as the connection closes.

  // The request that is being served.
  Head request_;
  Head response_;
  std::optional<RequestParser> parser_;
  std::optional<Visit> visit_;
  std::optional<Clock::time_point> probed_at_;
  SharedStream upstream_;  // Set from when the request is sent.
  bool is_upstream_reusable_ = false;
  bool is_request_sent_ = false;
  bool has_client_finished_ = false;
  bool is_uploading_ = false;
  bool is_responding_ = false;  // The response has begun during the upload, which may then rest for any time.
  std::optional<Complaint> upload_problem_;
};

Async<> serve_http(Proxy& proxy, SharedStream client, Sender sender) {
  if (sender.kind == Sender::Kind::peer) {
    const bool is_peer = co_await proxy.upstreams.accept_peer(*client);
    if (!is_peer) co_return proxy.dispatcher.count_error("peer_refused");
  }
  const auto session = std::make_shared<HttpSession>(proxy, std::move(client), std::move(sender));
  co_await session->run();
}

}  // namespace rehome::edge
