// Turns a class that sends pages into a plugin. Every bundled pager is built on this. It reads the keys that
// all pagers share, skips pages of other levels, limits the attempt, and turns a thrown Problem into the
// answer.
//
//   class Chat : public Pager {
//    public:
//     explicit Chat(const Config& config) : endpoint_(config) {}
//     Receipt send(const Page& page, const Attempt& attempt) const override {
//       endpoint_.post(to_json(encode(Strings{{"text", page.headline()}})), attempt);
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
#include "plugins/lib/pager/config.h"
#include "rehome/plugin.hpp"
#include "sdk/cpp/base/codec.h"

namespace rehome::pager {

// A JSON object whose values are strings, for `encode`.
using Strings = std::map<std::string, std::string>;

// The arguments of the hook `page`. Every string has been through `sanitize`, and all but the body are one
// line.
struct Page {
  enum class Kind { warning, incident, resolved };

  // Throws a Problem if the page has no valid time.
  static Page from(sdk::View args);

  bool is_firing() const { return kind != Kind::resolved; }
  // Returns the level as the config's `levels` spells it. A resolved page counts as an incident.
  const char* level() const { return kind == Kind::warning ? "warning" : "incident"; }
  // Returns [WARNING], [INCIDENT] or [RESOLVED] and the subject, for a service that keeps no state of its
  // own.
  std::string headline() const;
  // Identifies this page. It is the same on every attempt, and differs when the cause ends or comes back.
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

// The result of a successful delivery.
struct Receipt {
  std::optional<Duration> repeat_after;  // Asks the host for the same page again after that long.
  std::string warning;                   // For the log.
};

class Pager {
 public:
  virtual ~Pager() = default;

  // Makes one attempt, and throws a Problem unless the service accepted the page. Retrying is the host's job.
  // Several threads may call this at once.
  virtual Receipt send(const Page& page, const Attempt& attempt) const = 0;
};

namespace detail {

using Maker = std::unique_ptr<Pager> (*)(const Config&);

std::string schema_of(std::initializer_list<std::string_view> keys, std::string_view required);
sdk::Plugin plugin_of(const char* name, const char* version, const char* schema, Maker make);

}  // namespace detail

// Describes the plugin for the Pager subclass `Kind`. Each of `keys` is JSON text with members of the
// schema's `properties`, and `required` is a JSON list. The constructor of `Kind` takes the Config, and
// throws a Problem about whatever a schema cannot check. Without a `version`, the plugin has rehome's own.
template <class Kind>
sdk::Plugin plugin_of(const char* name, std::initializer_list<std::string_view> keys,
                      std::string_view required, const char* version = nullptr) {
  static const std::string schema = detail::schema_of(keys, required);
  const auto make = [](const Config& config) -> std::unique_ptr<Pager> {
    return std::make_unique<Kind>(config);
  };
  return detail::plugin_of(name, version, schema.c_str(), make);
}

}  // namespace rehome::pager
