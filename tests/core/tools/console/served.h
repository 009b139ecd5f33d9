// A console on 127.0.0.1, with a fake move API that only records its calls.
#pragma once

#include <future>

#include "core/tools/console/auth.h"
#include "core/tools/console/server.h"
#include "sdk/cpp/base/mutex.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {

template <class T>
T granted(Refusable<T> answer) {
  if (!answer) throw std::runtime_error(answer.error().error);
  return take_value(std::move(answer));
}

template <class T>
Refusal refusal_in(const Refusable<T>& answer) {
  if (answer) throw std::runtime_error("a refusal was expected");
  return answer.error();
}

inline HostName shop() { return must(HostName::parse("shop.example")); }

class Served {
 public:
  // `settings` are further entries of the config's `console` map, each after a comma.
  explicit Served(const std::string& settings = "");

  std::string token_for(std::string_view name, std::string_view role) const;
  uint16_t port() const;
  // Returns a line for each call of the move API: who made it, which it was, and its arguments.
  std::vector<std::string> asked();
  void note(std::string line);

  TestBox box;
  Tokens tokens;
  std::string operator_token;
  // Set this before a request. It runs in each call of the move API, and may refuse that call.
  std::function<Refusable<void>(Task&)> on_api_call = [](Task&) { return Refusable<void>(); };
  Wiring wiring;

 private:
  Mutex mutex_;
  std::vector<std::string> asked_ GUARDED_BY(mutex_);

 public:
  std::optional<HttpServer> server;  // Last, so that it ends first.
};

// A client that sends exactly what it is told to.
class RawClient {
 public:
  explicit RawClient(uint16_t port);
  // False once the server has hung up.
  bool send(std::string_view bytes) const;
  // All that comes until the server hangs up or `wanted` has come.
  std::string receive(std::string_view wanted = "") const;

 private:
  Fd socket_;
};

}  // namespace rehome::testing
