#include "tests/plugins/stores/store-s3/scripted_server.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <stdexcept>

#include "sdk/cpp/base/ascii.h"

namespace rehome::testing {
namespace {

std::optional<Heard> read_request(int socket) {
  std::string head;
  for (char c = 0; !head.ends_with("\r\n\r\n"); head += c) {
    if (::recv(socket, &c, 1, 0) != 1) return std::nullopt;
  }
  const std::vector<std::string_view> words = split(head, ' ');
  Heard heard{std::string(words.at(0)), std::string(words.at(1))};
  for (const std::string_view line : split(head, '\n')) {
    if (const auto [name, value] = split_once(line, ": "); !value.empty())
      heard.headers.emplace(name, trim(value));
  }
  const auto length = heard.headers.find("content-length");
  heard.body.resize(length == heard.headers.end() ? 0 : std::stoul(length->second));
  if (heard.body.empty()) return heard;
  const ssize_t received = ::recv(socket, heard.body.data(), heard.body.size(), MSG_WAITALL);
  return std::cmp_equal(received, heard.body.size()) ? std::optional(heard) : std::nullopt;
}

std::string bytes_of(Said said) {
  if (!said.headers.contains("transfer-encoding"))
    said.headers["content-length"] = std::to_string(said.body.size());
  std::string head = text("HTTP/1.1 {} Whatever\r\n", said.status);
  for (const auto& [name, value] : said.headers) head += text("{}: {}\r\n", name, value);
  if (said.cut_at < 0 && said.cut_at) return "";
  return head + "\r\n" + said.body.substr(0, said.cut_at.value_or(said.body.size()));
}

}  // namespace

Said s3_error(int status, const std::string& code, const std::string& more) {
  return {status, {}, text("<?xml version=\"1.0\"?>\n<Error><Code>{}</Code>{}</Error>", code, more)};
}

ScriptedServer::ScriptedServer() : listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  if (::bind(listener_.get(), any, size) != 0 || ::listen(listener_.get(), SOMAXCONN) != 0 ||
      ::getsockname(listener_.get(), any, &size) != 0)
    throw std::runtime_error("cannot listen");
  port_ = ntohs(address.sin_port);
  acceptor_ = std::jthread([this] { accept(); });
}

ScriptedServer::~ScriptedServer() {
  ::shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  for (const Fd& socket : sockets_) ::shutdown(socket.get(), SHUT_RDWR);
}

void ScriptedServer::follow(Script script) {
  const Lock lock(mutex_);
  script_ = std::move(script);
}

void ScriptedServer::next(std::vector<Script> scripts) {
  const Lock lock(mutex_);
  queue_ = std::move(scripts);
}

std::vector<Heard> ScriptedServer::heard() {
  const Lock lock(mutex_);
  return heard_;
}

size_t ScriptedServer::connections() {
  const Lock lock(mutex_);
  return sockets_.size();
}

Said ScriptedServer::serve(const Heard& heard) {
  const auto header = [&](const char* name) {
    return heard.headers.contains(name) ? heard.headers.at(name) : "";
  };
  const auto found = objects_.find(heard.target);
  const std::string etag = found != objects_.end() ? found->second.headers.at("etag") : "";
  if (heard.method == "DELETE") {
    objects_.erase(heard.target);
    return {204};
  }
  if (etag.empty() && (heard.method == "GET" || !header("if-match").empty()))
    return s3_error(404, "NoSuchKey");
  if (heard.method == "PUT") {
    if ((header("if-none-match") == "*" && !etag.empty()) ||
        (!header("if-match").empty() && header("if-match") != etag))
      return s3_error(412, "PreconditionFailed");
    const http::Headers kept{{"etag", text("\"{}\"", sha256(heard.body))},
                             {"x-amz-meta-rehome-write", header("x-amz-meta-rehome-write")}};
    objects_[heard.target] = {heard.body, kept};
    return {200, kept};
  }
  const auto& [bytes, headers] = found->second;
  if (header("if-none-match") == etag) return {304, headers};
  if (header("range").empty()) return {200, headers, bytes};
  const size_t first = std::stoul(header("range").substr(sizeof "bytes"));
  if (first >= bytes.size()) return s3_error(416, "InvalidRange");
  Said part{206, headers, bytes.substr(first)};
  part.headers["content-range"] = text("bytes {}-{}/{}", first, bytes.size() - 1, bytes.size());
  return part;
}

void ScriptedServer::accept() {
  while (Fd socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    const Lock lock(mutex_);
    threads_.emplace_back([this, number = socket.get()] { converse(number); });
    sockets_.push_back(std::move(socket));
  }
}

void ScriptedServer::converse(int socket) {
  while (const std::optional<Heard> heard = read_request(socket)) {
    const Said said = answer(*heard);
    if (said.never) return;
    const std::string bytes = bytes_of(said);
    ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (said.cut_at) break;
  }
  ::shutdown(socket, SHUT_RDWR);
}

Said ScriptedServer::answer(Heard heard) {
  const Lock lock(mutex_);
  if (!heard.is_probe()) heard_.push_back({heard.method, heard.target, heard.headers});
  if (heard.is_probe() || queue_.empty()) return script_ ? script_(heard) : serve(heard);
  const Script script = queue_.front();
  queue_.erase(queue_.begin());
  return script(heard);
}

}  // namespace rehome::testing
