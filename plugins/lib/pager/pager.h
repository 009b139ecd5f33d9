// What makes a plugin of a class that sends pages. It reads the keys that every pager has, skips the pages of
// other levels, sets the deadline, and turns a thrown Problem into the call's answer.
//
//   class Chat : public Pager {
//    public:
//     explicit Chat(const Config& config) : endpoint_(config) {}
//     Receipt send(const Page& page, const Deadline& deadline) const override {
//       endpoint_.post(Json().text("text", page.headline()).str(), deadline);
//       return {};
//     }
//
//    private:
//     Endpoint endpoint_;
//   };
//
//   sdk::Plugin describe() { return plugin_of<Chat>("pager-chat", {Endpoint::keys}, R"(["url"])"); }
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>

#include "plugins/lib/pager/attempt.h"
#include "plugins/lib/pager/clock.h"
#include "plugins/lib/pager/config.h"
#include "rehome/plugin.hpp"

namespace rehome::pager {

// The arguments of the hook `page`. Every string has been through `clean`, and all but the body are one line.
struct Page {
  enum class Kind { warning, incident, resolved };

  static Page from(sdk::View args);

  bool is_firing() const { return kind != Kind::resolved; }
  // As the config's `levels` spells it. Only incidents are resolved.
  const char* level() const { return kind == Kind::warning ? "warning" : "incident"; }
  // The subject after [WARNING], [INCIDENT] or [RESOLVED], for a service that keeps no state of its own.
  std::string headline() const;
  // Names this page. It is the same on every attempt, and differs when the cause ends or comes back.
  std::string id() const;

  Kind kind = Kind::incident;
  std::string subject;
  std::string body;  // Its last line is a command to paste.
  std::string host;
  std::string move;  // Empty when there is none.
  std::string box;
  std::string rule;
  std::string key;  // The same for every page about one cause.
  Time time;        // When the cause began or, if it is resolved, ended.
};

// What a pager may add when its service has taken a page.
struct Receipt {
  std::optional<Duration> repeat_after;  // Asks the host for the same page again after that long.
  std::string warning;                   // For the log.
};

class Pager {
 public:
  virtual ~Pager() = default;

  // Makes one attempt, and throws a Problem unless the service took the page. Trying again is the host's job.
  // Calls may overlap.
  virtual Receipt send(const Page& page, const Deadline& deadline) const = 0;
};

namespace detail {

using Maker = std::unique_ptr<Pager> (*)(const Config&);

std::string schema_of(std::initializer_list<std::string_view> keys, std::string_view required);
sdk::Plugin plugin_of(const char* name, const char* schema, Maker make);

}  // namespace detail

// Each of `keys` is some members of the schema's `properties`, and `required` is a JSON list. The constructor
// of `Kind` takes the Config, and throws a Problem about what a schema cannot check.
template <class Kind>
sdk::Plugin plugin_of(const char* name, std::initializer_list<std::string_view> keys,
                      std::string_view required) {
  static const std::string schema = detail::schema_of(keys, required);
  return detail::plugin_of(name, schema.c_str(), [](const Config& config) -> std::unique_ptr<Pager> {
    return std::make_unique<Kind>(config);
  });
}

}  // namespace rehome::pager
