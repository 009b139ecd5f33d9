// A thin C++17 wrapper of plugin.h, whose rules on threads and lifetimes all apply here.
//
//   rehome::sdk::Plugin describe() {
//     return rehome::sdk::Plugin("shout", "1.0").provide("page", [](rehome::sdk::Call& call) {
//       call.log(REHOME_LOG_WARNING, call.args()["subject"].as_string());
//       return REHOME_OK;
//     });
//   }
//   REHOME_EXPORT_PLUGIN(describe)
#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rehome/plugin.h"

namespace rehome::sdk {

// A borrowed value. Looking up what is not there gives a null.
class View {
 public:
  View(const rehome_host* host, const rehome_value* value) : host_(host), value_(value) {}

  rehome_kind kind() const { return host_->kind(value_); }
  bool as_bool() const { return host_->as_bool(value_) != 0; }
  int64_t as_int() const { return host_->as_int(value_); }
  double as_double() const { return host_->as_double(value_); }
  std::string_view as_string() const {
    size_t length = 0;
    const char* bytes = host_->as_string(value_, &length);
    return {bytes, length};
  }
  size_t count() const { return host_->count(value_); }
  View at(size_t index) const { return {host_, host_->at(value_, index)}; }
  std::string_view key_at(size_t index) const {
    size_t length = 0;
    const char* bytes = host_->key_at(value_, index, &length);
    return {bytes, length};
  }
  View operator[](const char* key) const { return {host_, host_->get(value_, key)}; }

 private:
  const rehome_host* host_;
  const rehome_value* value_;
};

// A value being written. Finish one child before adding the next.
class Sink {
 public:
  Sink(const rehome_host* host, rehome_value* value) : host_(host), value_(value) {}

  void set_bool(bool truth) const { host_->set_bool(value_, truth ? 1 : 0); }
  void set_int(int64_t number) const { host_->set_int(value_, number); }
  void set_double(double number) const { host_->set_double(value_, number); }
  void set_string(std::string_view bytes) const { host_->set_string(value_, bytes.data(), bytes.size()); }
  void set_list() const { host_->set_list(value_); }
  void set_map() const { host_->set_map(value_); }
  Sink append() const { return {host_, host_->append(value_)}; }
  Sink add(std::string_view key) const { return {host_, host_->add(value_, key.data(), key.size())}; }

 private:
  const rehome_host* host_;
  rehome_value* value_;
};

// A value of the plugin's own, for the arguments and the result of a request.
class OwnedValue {
 public:
  explicit OwnedValue(const rehome_host* host) : host_(host), value_(host->new_value(), host->free_value) {}

  rehome_value* get() const { return value_.get(); }
  View view() const { return {host_, get()}; }
  Sink sink() const { return {host_, get()}; }

 private:
  const rehome_host* host_;
  std::unique_ptr<rehome_value, void (*)(rehome_value*)> value_;
};

class Call {
 public:
  Call(const rehome_call* call, std::shared_ptr<void>& state) : call_(call), state_(&state) {}

  const rehome_call* raw() const { return call_; }
  View args() const { return {call_->host, call_->args}; }
  Sink result() const { return {call_->host, call_->result}; }
  int64_t time_left_ms() const { return call_->host->time_left_ms(call_); }
  bool is_wired(const char* hook) const { return call_->host->is_wired(call_, hook) != 0; }
  rehome_outcome invoke(rehome_request& request) const { return call_->host->invoke(call_, &request); }
  rehome_outcome next(rehome_request& request) const { return call_->host->next(call_, &request); }
  // Passes the call to the next provider as it is, and takes that provider's result for its own.
  rehome_outcome next() const {
    rehome_request request{};
    request.size = sizeof request;
    request.result = call_->result;
    return next(request);
  }
  void log(rehome_level level, std::string_view message) const {
    call_->host->log(call_, level, message.data(), message.size());
  }

  // Records why the call is not ok, and gives `outcome` back to be returned.
  rehome_outcome refuse(rehome_outcome outcome, rehome_code code, std::string_view reason,
                        std::string_view cause = "") const {
    call_->host->explain(call_, code, reason.data(), reason.size(), cause.data(), cause.size());
    return outcome;
  }

  // In the start handler: keeps `state` until the plugin stops.
  void keep(std::shared_ptr<void> state) const { *state_ = std::move(state); }
  // What the start handler kept.
  template <class T>
  T& state() const {
    return *static_cast<T*>(state_->get());
  }

 private:
  const rehome_call* call_;
  std::shared_ptr<void>* state_;
};

// An exception that leaves a handler ends its call with an unknown outcome.
using Handler = std::function<rehome_outcome(Call&)>;

// A plugin's description. Its names must last as long as the process, as string literals do.
class Plugin {
 public:
  using Names = std::vector<const char*>;

  Plugin(const char* name, const char* version) : name_(name), version_(version) {}

  Plugin& reentrant() {
    flags_ |= REHOME_REENTRANT;
    return *this;
  }
  // Declares that its handlers call next().
  Plugin& wraps() {
    flags_ |= REHOME_WRAPS;
    return *this;
  }
  Plugin& config_schema(const char* schema) {
    schema_ = schema;
    return *this;
  }
  Plugin& on_start(Handler handler) {
    start_ = std::move(handler);
    return *this;
  }
  // Sets the background service, which `serve` in plugin.h describes.
  Plugin& service(Handler handler) {
    service_ = std::move(handler);
    return *this;
  }
  Plugin& provide(const char* hook, Handler handler, Names needs = {}, Names can_use = {}) {
    needs.push_back(nullptr);
    can_use.push_back(nullptr);
    provided_.push_back({hook, std::move(handler), std::move(needs), std::move(can_use)});
    return *this;
  }

 private:
  template <Plugin (*)()>
  friend class Export;

  struct Provided {
    const char* hook;
    Handler handler;
    Names needs;
    Names can_use;
  };

  const char* name_;
  const char* version_;
  const char* schema_ = nullptr;
  uint32_t flags_ = 0;
  Handler start_;
  Handler service_;
  std::vector<Provided> provided_;
};

// The C structs and functions behind a Plugin. REHOME_EXPORT_PLUGIN is its only user.
template <Plugin (*describe)()>
class Export {
 public:
  static const rehome_plugin* entry() noexcept {
    try {
      return &instance().exported_;
    } catch (...) {
      return nullptr;
    }
  }

 private:
  using State = std::shared_ptr<void>;

  Export() : plugin_(describe()) {
    for (const Plugin::Provided& each : plugin_.provided_) {
      hooks_.push_back({sizeof(rehome_hook), each.hook, handle, each.needs.data(), each.can_use.data()});
      hook_list_.push_back(&hooks_.back());
    }
    hook_list_.push_back(nullptr);
    // A plugin that uses nothing newer also loads in a host with ABI 1.0.
    const uint16_t minor = plugin_.service_ || (plugin_.flags_ & REHOME_WRAPS) != 0 ? 1 : 0;
    exported_ = {sizeof(rehome_plugin),
                 REHOME_ABI_MAJOR,
                 minor,
                 plugin_.name_,
                 plugin_.version_,
                 plugin_.schema_,
                 plugin_.flags_,
                 hook_list_.data(),
                 start,
                 stop,
                 plugin_.service_ ? serve : nullptr};
  }

  static const Export& instance() {
    static const Export only;
    return only;
  }

  static rehome_outcome run(const Handler& handler, Call call) noexcept {
    try {
      return handler(call);
    } catch (const std::exception& thrown) {
      return call.refuse(REHOME_UNKNOWN, REHOME_CODE_OTHER, "the plugin threw an exception", thrown.what());
    } catch (...) {
      return call.refuse(REHOME_UNKNOWN, REHOME_CODE_OTHER, "the plugin threw an exception");
    }
  }

  static rehome_outcome start(const rehome_call* call, void** state) noexcept {
    auto kept = std::make_unique<State>();
    const Handler& handler = instance().plugin_.start_;
    const rehome_outcome outcome = handler ? run(handler, Call(call, *kept)) : REHOME_OK;
    if (outcome == REHOME_OK) *state = kept.release();
    return outcome;
  }

  static void stop(void* state) noexcept { delete static_cast<State*>(state); }

  static rehome_outcome serve(void* state, const rehome_call* raw) noexcept {
    return run(instance().plugin_.service_, Call(raw, *static_cast<State*>(state)));
  }

  static rehome_outcome handle(void* state, const rehome_call* raw) noexcept {
    const Call call(raw, *static_cast<State*>(state));
    for (const std::string_view name : {raw->hook, "*"}) {
      for (const Plugin::Provided& each : instance().plugin_.provided_) {
        if (each.hook == name) return run(each.handler, call);
      }
    }
    return call.refuse(REHOME_FAIL, REHOME_CODE_INVALID, "the plugin does not provide this hook");
  }

  Plugin plugin_;
  std::deque<rehome_hook> hooks_;
  std::vector<const rehome_hook*> hook_list_;
  rehome_plugin exported_{};
};

}  // namespace rehome::sdk

// Defines the entry point from a function that returns the rehome::sdk::Plugin.
#define REHOME_EXPORT_PLUGIN(describe) \
  extern "C" const rehome_plugin* rehome_plugin_entry(void) { return rehome::sdk::Export<describe>::entry(); }
