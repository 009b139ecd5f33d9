// An S3 server in memory, on the loopback, that a test can make misbehave. It checks no signature.
#pragma once

#include <functional>
#include <map>
#include <thread>
#include <vector>

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/http/client.h"
#include "sdk/internal/os/files.h"

namespace rehome::testing {

// A request that the server received.
struct Heard {
  std::string method;
  std::string target;
  http::Headers headers;
  std::string body;

  bool is_probe() const { return target.find("/probes/") != std::string::npos; }
};

// A response for the server to send.
struct Said {
  int status = 200;
  http::Headers headers;
  std::string body;
  // The connection is closed after so many bytes of the body. With a negative number, before the head.
  std::optional<int64_t> cut_at;
  bool never = false;  // The connection stays open, and silent.
};

Said s3_error(int status, const std::string& code, const std::string& more = "");
inline Said lost() { return {.cut_at = -1}; }

class ScriptedServer {
 public:
  using Script = std::function<Said(Heard&)>;

  ScriptedServer();
  ScriptedServer(const ScriptedServer&) = delete;
  ScriptedServer& operator=(const ScriptedServer&) = delete;
  ~ScriptedServer();

  std::string endpoint() const { return text("http://127.0.0.1:{}", port_); }
  // Answers every request from now on, one at a time.
  void follow(Script script);
  // Each answers one request that is not a probe's, in turn.
  void next(std::vector<Script> scripts);
  // What a faultless server would do. For scripts.
  Said serve(const Heard& heard);

  // Returns the requests so far, without their bodies and except those of probes.
  std::vector<Heard> heard();
  size_t connections();

 private:
  struct Object {
    std::string bytes;
    http::Headers headers;
  };
  void accept();
  void converse(int socket);
  Said answer(Heard heard);

  Fd listener_;
  int port_ = 0;
  Mutex mutex_;
  Script script_ GUARDED_BY(mutex_);
  std::vector<Script> queue_ GUARDED_BY(mutex_);
  std::map<std::string, Object> objects_;
  std::vector<Heard> heard_ GUARDED_BY(mutex_);
  std::vector<Fd> sockets_;
  std::vector<std::jthread> threads_;
  std::jthread acceptor_;
};

}  // namespace rehome::testing
